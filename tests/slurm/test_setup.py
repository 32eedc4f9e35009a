"""What job-scripts/setup.sh installs and advises, against a mock of apt."""

from job_support import SCRIPTS, clean_environment, execute


def install(folder, offered, wanted):
    mocks = {
        "apt-cache": f'case " {offered} " in *" $2 "*) echo "  Candidate: 1" ;; *) echo "  Candidate: (none)" ;; esac',
        "apt-get": f'echo "$*" >>"{folder}/calls"',
        "sudo": '[ "$1" = -n ] && shift; "$@"',
    }
    for name, body in mocks.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    script = f'source "{SCRIPTS}/setup.sh"; install_packages {wanted}'
    done = execute("bash", "-c", script, env=clean_environment(PATH=f"{folder}:/usr/bin:/bin"))
    return done, (folder / "calls").read_text().splitlines()[-1].partition("--no-install-recommends ")[2]


def test_a_package_that_the_system_lacks_gets_advice_and_the_rest_are_installed(tmp_path):
    done, installed = install(tmp_path, "libcli11-dev", "libcli11-dev libtomlplusplus-dev")
    assert (done.returncode, installed) == (1, "libcli11-dev")
    assert "no package libtomlplusplus-dev" in done.stdout and "set tomlplusplus_ROOT" in done.stdout
