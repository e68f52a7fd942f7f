"""Policy files for the agent to load."""

from .paths import LAB, REPOSITORY
from .processes import run

TARGET = "wasm32-wasip2"


def built_in(name: str) -> bytes:
    """A built-in policy, from where the build leaves it."""
    folder = REPOSITORY / "target/components" / TARGET / "component"
    return (folder / f"policy_{name.replace('-', '_')}.wasm").read_bytes()


def build(name: str, features: str = "") -> bytes:
    """Builds one of the crates in tests/lab/policies. Do it before booting: the guest needs the CPU."""
    output = REPOSITORY / "target/lab-policies"
    run(
        *("cargo", "build", "--release", "--target", TARGET, "--target-dir", output),
        *("--manifest-path", LAB / "policies" / name / "Cargo.toml", "--features", features),
        timeout=1800,
    )
    return (output / TARGET / "release" / f"{name.replace('-', '_')}.wasm").read_bytes()
