"""A transcript on a screen in memory, which paints after every event."""

from turnwise._cli.tool_profiles import ToolProfiles
from turnwise._jupyter.cell_outputs import Ours, OutputCount
from turnwise._tools.run_python import RunPython
from turnwise._views.display import CellDisplay
from turnwise._views.transcript import Transcript


class Screen:
    def __init__(self, can_update=True):
        self.can_update = can_update
        self.outputs, self.everything_sent = {}, []
        self.count, self.shared = OutputCount(), None
        self.display = CellDisplay(self)
        (profiles := ToolProfiles()).declare("run_python", RunPython.spec.profile)
        self.transcript = Transcript(self.display, {}, profiles)

    @property
    def is_crowded(self):
        return self.can_update and self.count.used >= 36

    def at_end(self, callback):
        callback()

    def show(self, display_id, bundle, *, update, metadata=None):
        self.count.take("update_display_data" if update else "display_data", Ours())
        assert update == (display_id in self.outputs) or not self.can_update
        self.outputs[display_id if self.can_update else len(self.outputs)] = bundle
        self.everything_sent.append(bundle.get("text/markdown") or str(bundle))

    def feed(self, *contents):
        for content in contents:
            self.transcript(content)
            self.display.paint_what_is_due()

    @property
    def pieces(self):
        return [bundle["text/markdown"] for bundle in self.outputs.values()]

    @property
    def markdown(self):
        return "\n\n".join(self.pieces)

    @property
    def plain(self):
        return "\n".join(bundle["text/plain"] for bundle in self.outputs.values())
