"""A declared tool as a Processing algorithm."""

from __future__ import annotations

import html
from functools import partial
from pathlib import Path
from typing import Any

from . import environment, loading, worker
from .base import Algorithm
from .declared import GROUPS, Holds, Tool, in_labels
from .inputs import Input
from .outputs import Output, destination
from .parameters import input_name, options_of, output_name, parameters_of, value_of


class ToolAlgorithm(Algorithm):
    def __init__(self, tool: Tool) -> None:
        super().__init__()
        self.tool, self.options = tool, options_of(tool)

    def createInstance(self) -> ToolAlgorithm:
        return ToolAlgorithm(self.tool)

    def displayName(self) -> str:
        return self.tool.title

    def group(self) -> str:
        return next(title for title, tools in GROUPS.items() if self.tool in tools)

    def groupId(self) -> str:
        return self.group().lower().replace(" ", "")

    def shortDescription(self) -> str:
        return self.tool.summary

    def tags(self) -> list[str]:
        return ["trajectory", "tracks", "movement", "gps", "ais", self.tool.command]

    def shortHelpString(self) -> str:
        paragraphs = [html.escape(self.tool.summary), html.escape(self.tool.help)]
        items: list[Any] = [*self.tool.inputs, *self.options, *self.tool.outputs]
        paragraphs += [
            f"<b>{html.escape(item.label)}</b>: {html.escape(item.help)}" for item in items
        ]
        return "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs)

    def canExecute(self) -> tuple[bool, str]:
        problem = environment.problem()
        return not problem, problem

    def createCustomParametersWidget(self, parent: Any = None) -> None:
        """QGIS asks this as the dialog opens, and with None makes its usual one."""
        worker.start_early()

    def initAlgorithm(self, config: Any = None) -> None:
        for parameter in parameters_of(self.tool):
            self.addParameter(parameter)

    def prepareAlgorithm(self, parameters: dict[str, Any], context: Any, feedback: Any) -> bool:
        tool = self.tool
        self.python = environment.python()
        self.inputs = {
            layer.name: Input(self, input_name(tool, layer), parameters, context)
            for layer in tool.inputs
            if layer.required or parameters.get(input_name(tool, layer))
        }
        layers = {output_name(tool, layer): layer for layer in tool.outputs}
        asked = {
            name: parameters[name] for name in layers if destination(parameters.get(name), context)
        }
        self.outputs = [Output(layers[name], name, asked, context) for name in asked]
        for output in self.outputs:
            for source in self.inputs.values():
                output.spare(source)
        return True

    def work(self, parameters: dict[str, Any], context: Any, feedback: Any) -> dict[str, Any]:
        extras = {
            extra.name: str(Path(path).absolute())
            for extra in self.tool.extras
            if (path := self.parameterAsFileOutput(parameters, extra.name.upper(), context))
        }
        results = {name.upper(): path for name, path in extras.items()}
        with worker.scratch_folder(context) as folder:
            with worker.start(self.python) as working:
                job = self._job(parameters, folder, context, feedback)
                worker.run(
                    working, {**job, "extras": extras}, feedback, partial(in_labels, self.tool)
                )
            for output in self.outputs:
                layer_id = output.deliver(self, self.inputs["input"], folder, context, feedback)
                loading.dress_on_loading(output.layer, layer_id, context)
                results[output.name] = layer_id
        feedback.setProgress(100)
        return results

    def _job(
        self, parameters: dict[str, Any], folder: Path, context: Any, feedback: Any
    ) -> dict[str, Any]:
        only_fixes = self.tool.takes_fixes and self.tool.outputs[0].holds is not Holds.ROWS
        return {
            "tool": self.tool.command,
            "options": {
                option.name: value_of(
                    option, self.parameterDefinition(option.name.upper()), parameters, context
                )
                for option in self.options
            },
            "inputs": {
                name: source.hand_over(folder, only_fixes and name == "input", context, feedback)
                for name, source in self.inputs.items()
            },
            "outputs": {output.layer.name: output.for_worker(folder) for output in self.outputs},
            "source": self.inputs["input"].title,
        }
