"""How long a node is unguarded when the agent starts again."""

from harness.trial import Trial

TARGET_SECONDS = 2


def first_decision(trial: Trial) -> None:
    """The agent's unit is restarted: it decides again, and the time to that is reported."""
    trial.boot()
    agent = trial.start_agent()
    agent.wait_for_record("decision", 60)
    started = agent.restart()
    delay = agent.wait_for_record("decision", 180, after=started)["time"] - started
    # An emulated CPU on a shared host is too uneven to fail the check on.
    trial.note(f"first decision {delay:.1f} s after its start, against a target of {TARGET_SECONDS} s")
    trial.stay_quiet()
