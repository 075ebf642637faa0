"""Installs the scoreboard's subjects, runs them with loopback as their only network, and fills in docs/evidence.md."""

import argparse
import os
import platform
import shutil
import ssl
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from scoreboard_page import PAGE, current
from scoreboard_subjects import FIXES, FOLDER, REPORTS, ROOT, SUBJECTS, Mode, Subject, output_of

from cutproof.conformance.reports.rendering.text import tally

SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
LOOPBACK_ONLY = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
CORES = len(os.sched_getaffinity(0))
# Some subjects take many seconds to start, and then back off between retries.
CASE_SECONDS = 120


def command(subject: Subject, mode: Mode) -> list[str | Path]:
    words = [subject.environment.python, "-m", "cutproof", subject.suite, subject.location]
    words += ["--json", subject.file(mode, "json"), f"--subject={subject.name}"]
    words += ["--jobs=2", f"--timeout={CASE_SECONDS}"]
    words += [f"--call={name}" for name in subject.call]
    if subject.recording:
        words += ["--recording", ROOT / subject.recording]
    if subject.table == "fixes":
        words += [f"--scenario={fix.scenario}" for fix in FIXES if subject.name in (fix.before, fix.after)]
    if subject.quick:
        words.append("--quick")
    if mode == "guarded":
        words.append("--guard")
    return words


def measure(subject: Subject, mode: Mode) -> None:
    """Run one subject. Its stamp is written only if it gave results."""
    for suffix in ("json", "run"):
        subject.file(mode, suffix).unlink(missing_ok=True)
    # The scratch folder has no pyproject.toml, so the guard has its default policy.
    with tempfile.TemporaryDirectory(prefix="run-", dir=FOLDER) as scratch, subject.file(mode, "log").open("w") as log:
        variables = {
            "PATH": ":".join([*map(str, subject.environment.programs), SYSTEM_PATH]),
            "HOME": scratch,
            "LANG": "C.UTF-8",
            "NODE_COMPILE_CACHE": str(FOLDER / "node-cache"),
            "SSL_CERT_FILE": str(one_certificate(Path(scratch))),
            **subject.env,
        }
        subprocess.run([*LOOPBACK_ONLY, *command(subject, mode)], cwd=scratch, env=variables, stdout=log, stderr=log)
    report = subject.report(mode) if subject.file(mode, "json").exists() else None
    if not report or report.stopped:
        print(f"{subject.name}, {mode}: no result; see {log.name}", flush=True)
        return
    subject.file(mode, "run").write_text(stamp())
    print(f"{subject.name}, {mode}: {tally(report.cases)} in {report.seconds:.0f} s", flush=True)


def stamp() -> str:
    commit = output_of("git", "-C", ROOT, "rev-parse", "--short", "HEAD")
    machine = f"{CORES} {platform.machine()} cores and Python {platform.python_version()}"
    return f"{datetime.now(UTC).date()} at commit {commit}, with {machine}"


def one_certificate(folder: Path) -> Path:
    """A short trust store. No run uses TLS, yet some subjects parse every trusted certificate for each request."""
    first = ssl.create_default_context().get_ca_certs(binary_form=True)[0]
    file = folder / "trusted.pem"
    file.write_text(ssl.DER_cert_to_PEM_cert(first))
    return file


def check_tools() -> None:
    for program, path in (("micromamba", None), ("git", None), ("unshare", SYSTEM_PATH), ("ip", SYSTEM_PATH)):
        if not shutil.which(program, path=path):
            sys.exit(f"{program} was not found; install it and run this again")
    if subprocess.run([*LOOPBACK_ONLY, "true"], env={"PATH": SYSTEM_PATH}).returncode:
        sys.exit("no network namespace could be made, and no subject runs without one")


def measure_all(subjects: list[Subject]) -> None:
    check_tools()
    REPORTS.mkdir(parents=True, exist_ok=True)
    runs = []
    for subject in subjects:
        subject.environment.install()
        runs += [(subject, mode) for mode in subject.modes]
    # Subjects that are slow to start go first, so that no core idles at the end.
    runs.sort(key=lambda run: not run[0].quick)
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(lambda run: measure(*run), runs))


def main() -> None:
    epilog = f"Subjects: {', '.join(SUBJECTS)}. Reports are kept in {REPORTS}."
    parser = argparse.ArgumentParser("ci/scoreboard", description=__doc__, epilog=epilog)
    parser.add_argument("names", nargs="*", metavar="SUBJECT", help="run only these, and reuse the other reports")
    parser.add_argument("--page-only", action="store_true", help="run nothing; write the page from the saved reports")
    options = parser.parse_args()
    for name in options.names:
        if name not in SUBJECTS:
            parser.error(f"no such subject: {name}; choose from {', '.join(SUBJECTS)}")
    if not options.page_only:
        measure_all([SUBJECTS[name] for name in options.names or SUBJECTS])
    missing = []
    for subject in SUBJECTS.values():
        if not all(subject.file(mode, "run").exists() for mode in subject.modes):
            missing.append(subject.name)
    if missing:
        sys.exit(f"The page was not written, as reports are missing. Run: ci/scoreboard {' '.join(missing)}")
    PAGE.write_text(current())
    print(f"Wrote {PAGE.relative_to(ROOT)}")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"{' '.join(map(str, error.cmd))} exited with {error.returncode}")
    except KeyboardInterrupt:
        sys.exit(130)
