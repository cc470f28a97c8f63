"""Orders the objects that are not hooks by Argo CD's sync waves."""

from collections.abc import Iterator, Sequence

from kconsole.model.state import State
from kconsole.model.task import RunPhase, Turn
from kconsole.providers.kubernetes.apply.cascade import NAMESPACES_AND_CRDS
from kconsole.providers.kubernetes.marks import argo_cd
from kconsole.providers.kubernetes.objects import gvk
from kconsole.providers.kubernetes.objects.fields import pod_spec_path
from kconsole.providers.kubernetes.objects.gvk import GroupKind

_PHASES_WITH_WAVES = (RunPhase.MAIN, RunPhase.PRUNE)


def in_waves(states: Sequence[State]) -> Iterator[State]:
    """Yield each state that Argo CD's sync waves move, with its `turn`: the run's phase and wave.

    Writes go from the lowest wave up, and deletes in reverse. A workload `keeps_turn` even if an
    earlier object refers to it. A namespace in which post-delete hooks run is deleted after them.
    """
    non_hooks = [s for s in states if not s.task.is_hook and s.run_phase in _PHASES_WITH_WAVES]
    waves = {s.key: argo_cd.wave(s.body) * (1 if s.present else -1) for s in non_hooks}
    has_waves = any(waves.values())
    last_delete_wave = max((waves[s.key] for s in non_hooks if not s.present), default=0)
    hook_namespaces = {s.address.scope for s in states if s.run_phase is RunPhase.POST_DELETE_HOOKS}
    for state in non_hooks:
        kind, phase = GroupKind.at(state.address), state.run_phase
        if state.present:
            if has_waves:
                is_workload = pod_spec_path(state.body) is not None
                yield state.with_task(turn=Turn(phase, waves[state.key]), keeps_turn=is_workload)
        elif kind in gvk.NAMESPACES and state.address.name in hook_namespaces:
            yield state.with_task(turn=Turn(RunPhase.APP_NAMESPACE_DELETE))
        elif has_waves:
            # A namespace or a CRD would take the objects of later waves with it.
            wave = last_delete_wave if kind in NAMESPACES_AND_CRDS else waves[state.key]
            yield state.with_task(turn=Turn(phase, wave))
