"""Installs the scoreboard's subjects, runs them with loopback as their only network, and writes docs/scoreboard.md."""

import argparse
import os
import platform
import re
import shutil
import ssl
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from scoreboard_page import page
from scoreboard_subjects import FOLDER, NODE, REPORTS, ROOT, Mode, Run, Subject, load_scoreboard, output_of

from cutproof.conformance.files import write_atomically
from cutproof.conformance.reports.rendering.text import tally

PAGE = ROOT / "docs/scoreboard.md"
SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
LOOPBACK_ONLY = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
# Some subjects take many seconds to start, and then back off between retries.
CASE_SECONDS = 240


def measure(subject: Subject, mode: Mode, jobs: int) -> None:
    environment = subject.environment
    run = Run(
        version=environment.version_of(subject.package),
        date=datetime.now(UTC).date().isoformat(),
        commit=output_of("git", "-C", ROOT, "rev-parse", "--short", "HEAD"),
        machine=machine(),
        runtime=f"Node {output_of(NODE / 'bin/node', '--version').lstrip('v')}"
        if environment.npm
        else f"Python {platform.python_version()}",
    )
    with tempfile.TemporaryDirectory(prefix="run-", dir=FOLDER) as scratch, subject.file(mode, "log").open("w") as log:
        draft = Path(scratch, "report.json")
        command = [environment.python, "-m", "cutproof", subject.suite, subject.location, "--json", draft]
        command += [f"--call={name}" for name in subject.call]
        command += [f"--subject={subject.name}", f"--jobs={jobs}", f"--timeout={CASE_SECONDS}"]
        command += ["--quick"] if subject.quick else []
        if mode == "guarded":
            command.append("--guard")
        variables = {
            "PATH": ":".join([*map(str, environment.programs), SYSTEM_PATH]),
            "HOME": scratch,
            "LANG": "C.UTF-8",
            "NODE_COMPILE_CACHE": str(FOLDER / "node-cache"),
            "SSL_CERT_FILE": str(one_certificate(Path(scratch))),
        }
        subprocess.run([*LOOPBACK_ONLY, *command], cwd=scratch, env=variables | subject.env, stdout=log, stderr=log)
        # A subject's failures are results. A run with no report, or one that stopped at its control, is not.
        if not draft.exists():
            sys.exit(f"{subject.name} gave no report; see {log.name}")
        draft.replace(subject.file(mode, "json"))
    subject.file(mode, "run").write_text(run.model_dump_json())
    report = subject.report(mode)
    if report.stopped:
        subject.file(mode, "run").unlink()
        sys.exit(f"{subject.name} failed its control; see {log.name}")
    print(f"{subject.name}, {mode}: {tally(report.cases)} in {report.seconds:.0f} s", flush=True)


def one_certificate(folder: Path) -> Path:
    """No run uses TLS, yet some subjects parse every trusted certificate for each request."""
    first = ssl.create_default_context().get_ca_certs(binary_form=True)[0]
    file = folder / "trusted.pem"
    file.write_text(ssl.DER_cert_to_PEM_cert(first))
    return file


def machine() -> str:
    processor = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    name = processor[1] if processor else "unnamed processor"
    return f"{len(os.sched_getaffinity(0))} cores ({name}), Linux {platform.machine()}"


def check_tools() -> None:
    for program, path in (("micromamba", None), ("git", None), ("unshare", SYSTEM_PATH), ("ip", SYSTEM_PATH)):
        if not shutil.which(program, path=path):
            sys.exit(f"{program} was not found; install it and run this again")
    if subprocess.run([*LOOPBACK_ONLY, "true"], env={"PATH": SYSTEM_PATH}).returncode:
        sys.exit("no network namespace could be made, and no subject runs without one")


def main() -> None:
    scoreboard = load_scoreboard()
    subjects = scoreboard.subjects
    parser = argparse.ArgumentParser(
        "ci/scoreboard", description=__doc__, epilog=f"Subjects: {', '.join(subjects)}. Reports are kept in {REPORTS}."
    )
    parser.add_argument("names", nargs="*", metavar="SUBJECT", help="run only these, and reuse the other reports")
    parser.add_argument("--only", choices=["bare", "guarded"], help="run one of the two modes")
    parser.add_argument("--page-only", action="store_true", help="run nothing; write the page from the saved reports")
    parser.add_argument("--jobs", type=int, default=2, metavar="N", help="cases at a time (default: 2)")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in subjects]:
        parser.error(f"no such subject: {', '.join(unknown)}; choose from {', '.join(subjects)}")

    if not options.page_only:
        check_tools()
        REPORTS.mkdir(parents=True, exist_ok=True)
        for subject in (subjects[name] for name in options.names or subjects):
            subject.environment.install()
            for mode in subject.modes:
                if options.only in (None, mode):
                    measure(subject, mode, options.jobs)

    if missing := [name for name, s in subjects.items() if not all(s.file(mode, "run").exists() for mode in s.modes)]:
        sys.exit(f"The page was not written, as reports are missing. Run: ci/scoreboard {' '.join(missing)}")
    write_atomically(PAGE, page(scoreboard))
    print(f"Wrote {PAGE.relative_to(ROOT)}")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"{' '.join(map(str, error.cmd))} exited with {error.returncode}")
    except KeyboardInterrupt:
        sys.exit(130)
