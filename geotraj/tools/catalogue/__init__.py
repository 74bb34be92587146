"""The tools: their inputs, options, help and outputs."""

from . import clusters, networks, traffic, trips

GROUPS = {
    "Routes and lanes": networks.TOOLS,
    "Tracks and places": trips.TOOLS,
    "Traffic": traffic.TOOLS,
    "Clusters and outliers": clusters.TOOLS,
}
TOOLS = {tool.command: tool for group in GROUPS.values() for tool in group}
