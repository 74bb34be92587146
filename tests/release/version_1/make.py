"""What wrote the files beside it. It must be run with geotraj 0.1.0, in this folder."""

import geotraj as gt


def tracks(seed):
    fixes = gt.datasets.scene(gt.datasets.HARBOUR, 160, n_fixes=24, seed=seed)
    return gt.build_tracks(fixes)[["mover", "t_start", "t_end", "kind", "geometry"]]


if __name__ == "__main__":
    old, new = tracks(0), tracks(1)
    gt.mine_routes(old).to_file("result.gpkg")
    for name, options in {
        "plain.geojson": {},
        "by_kind.shp": {"by": "kind"},
        "frechet.csv": {"metric": "frechet"},
        "classic.parquet": {"method": "classic"},
        "resampled.fgb": {"resample": 20},
    }.items():
        gt.write(gt.mine_routes(old, **options).routes, name)
        new = new.join(gt.match_routes(new, gt.read(name)).add_prefix(f"{name} "))
    gt.write(new, "matched.parquet")
