"""A scenario as the cue of a run."""

from dataclasses import dataclass, replace

from cutproof.conformance.targets.base import Target
from cutproof.fakeserver.journal import MeantCall
from cutproof.fakeserver.player import Player, Scene
from cutproof.fakeserver.scripted.agent import Guess
from cutproof.fakeserver.scripted.provider import Provider
from cutproof.scenarios.format import Scenario

PROMPT = "Please finish the garden notes in {workdir}"


@dataclass(frozen=True, slots=True)
class ScriptedCue:
    scenario: Scenario
    target: Target
    guess: Guess | None = None
    prompt: str = PROMPT

    def new_player(self, scene: Scene) -> Player:
        agent = self.target.attached(scene.workdir, scene.watched, scene.case_number, scene.stubbed, self.guess)

        def took_effect(call: MeantCall) -> bool | None:
            seen = scene.took_effect(call)
            # Virtual files never reach the work folder, so an unchanged folder does not show that nothing ran.
            if not seen and agent.virtual_files and call.writes_a_file:
                return None
            return seen

        return Provider(self.scenario, replace(agent, took_effect=took_effect), scene.phrases)
