"""`slu listen`, `slu info` and a model's `device.py`, through their command lines."""

import io
import json
import shutil
import signal
import sys
import time
from ctypes.util import find_library
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import mlflow
import pytest
from hassil import Intents, recognize
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from slu.cli import main
from slu.runtime.prediction import COLUMNS
from tests.helpers import FORMAT_1, encode_audio, generate_tone, run_process, write_file
from tests.live import LIGHTS_ON_TEXT, build_stream, encode_pcm, start_process, synthesize_speech


@pytest.fixture(scope="module")
def command_samples(cache_directory):
    return build_stream(0.5, synthesize_speech(cache_directory, LIGHTS_ON_TEXT), 1)


@pytest.fixture
def pulse_variables(tmp_path):
    """The environment variables of a private PulseAudio server, whose sink `room` loops back to a microphone."""
    if not shutil.which("pulseaudio"):
        pytest.skip("needs PulseAudio")
    socket_path = tmp_path / "socket"
    variables = {"HOME": tmp_path, "XDG_RUNTIME_DIR": tmp_path, "PULSE_SERVER": f"unix:{socket_path}"}
    modules = [
        f"module-native-protocol-unix socket={socket_path} auth-anonymous=1",
        "module-null-sink sink_name=other norewinds=1",
        "module-null-sink sink_name=room norewinds=1 sink_properties=device.description=Room",
    ]
    load_options = [f"--load={module}" for module in modules]
    with start_process("pulseaudio", "-n", "--exit-idle-time=-1", *load_options, **variables):
        for _ in range(99):
            time.sleep(0.1)
            if "room" in run_process("pactl", "list", "sinks", **variables).stdout:
                break
        else:
            pytest.fail("PulseAudio did not create the sink 'room'")
        yield variables


def read_next_text(process):
    """Return the `text` of the next prediction that `process` prints."""
    return json.loads(process.stdout_reader.wait_for_line("intent"))["text"]


def test_listen_prints_line_per_command_in_long_file(
    ctc_model_directory, cache_directory, command_samples, tmp_path, capsys
):
    samples = build_stream(command_samples, 40, synthesize_speech(cache_directory, "good morning"), 4, command_samples)
    path = write_file(tmp_path / "long.flac", encode_audio(samples, 16_000, "flac", "flac"))
    assert main(["listen", ctc_model_directory, str(path)]) == 0
    rows = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [list(row) for row in rows] == [["start", "end", *COLUMNS]] * 2
    assert rows[1]["slots"] == {"power": True, "room": "kitchen"}
    assert main(["listen", ctc_model_directory, str(path), "--all"]) == 0
    assert [json.loads(line)["abstained"] for line in capsys.readouterr().out.splitlines()] == [False, True, False]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [(["missing.wav"], "No such file"), ([__file__], "not audio"), (["-", "--threshold", "7"], "between 0 and 1")],
)
def test_listen_reports_invalid_input(ctc_model_directory, capsys, arguments, expected_message):
    assert main(["listen", ctc_model_directory, *arguments]) == 2
    assert expected_message in capsys.readouterr().err


def test_listen_prints_prediction_before_stdin_closes(ctc_model_directory, command_samples):
    data = encode_pcm(command_samples)
    with start_process("slu", "listen", ctc_model_directory, "-") as process:
        for chunk in (data[:999], data[999:]):
            process.stdin.write(chunk)
            process.stdin.flush()
        assert read_next_text(process) == LIGHTS_ON_TEXT
        process.send_signal(signal.SIGINT)
        assert process.wait(10) == 0


def test_listen_rejects_wav_on_stdin_with_other_sample_rate(ctc_model_directory, command_samples):
    command = ("slu", "listen", ctc_model_directory, "-")
    assert json.loads(run_process(*command, stdin=encode_audio(command_samples)).stdout)["text"] == LIGHTS_ON_TEXT
    assert "must be raw 16 kHz" in run_process(*command, stdin=encode_audio(command_samples, 48_000)).stderr


@pytest.mark.parametrize(
    ("container", "codec"),
    [
        ("flac", "flac"),
        ("mp3", "libmp3lame"),
        ("ogg", "libopus"),
        ("webm", "libopus"),
        ("ipod", "aac"),
        ("adts", "aac"),
        ("aiff", "pcm_s16be"),
        ("wav", "pcm_u8"),
    ],
)
def test_listen_rejects_audio_file_on_stdin(monkeypatch, capsys, container, codec):
    data = encode_audio(generate_tone(), 16_000, container, codec)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert main(["listen", str(FORMAT_1 / "model"), "-"]) == 2
    assert "must be raw 16 kHz" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("data", "expected_status", "expected_message"), [(b"", 2, "is empty"), (bytes(999), 0, "no speech was found")]
)
def test_listen_reports_stdin_without_speech(monkeypatch, capsys, data, expected_status, expected_message):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert main(["listen", str(FORMAT_1 / "model"), "-"]) == expected_status
    assert expected_message in capsys.readouterr().err


@pytest.mark.parametrize("command", ["listen", "predict"])
@pytest.mark.parametrize(("stream", "expected_message"), [("stdin", "input is closed"), ("stdout", "output is closed")])
def test_closed_standard_stream_is_reported(capsys, monkeypatch, command, stream, expected_message):
    monkeypatch.setattr(sys, stream, None)  # as Python sets it for a closed descriptor
    assert main([command, str(FORMAT_1 / "model"), "-"]) == 2
    assert expected_message in capsys.readouterr().err


def test_closed_stderr_keeps_messages_out_of_stdout(capsys, monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert main(["listen", str(FORMAT_1 / "model"), "missing.wav"]) == 2
    sys.stderr.close()
    assert not capsys.readouterr().out


@pytest.mark.skipif(not find_library("asound"), reason="needs ALSA")
def test_list_devices_includes_others_if_one_cannot_be_opened(tmp_path):
    configuration = """
        pcm.broken { type file slave.pcm absent file unused hint.description "Broken" }
        pcm.working { type null hint.description "Working" }
    """
    path = write_file(tmp_path / "alsa.conf", configuration)
    process = run_process(
        "slu", "listen", "--list-devices", PULSE_SERVER=f"unix:{tmp_path}/none", ALSA_CONFIG_PATH=path
    )
    assert (process.returncode, "Working" in process.stdout) == (0, True)


def test_listen_selects_microphone_and_reports_dropout_silence_and_disconnection(
    ctc_model_directory, command_samples, pulse_variables, tmp_path
):
    path = write_file(tmp_path / "command.wav", encode_audio(command_samples))
    command = ("slu", "listen", ctc_model_directory)
    assert "2: Monitor of Room" in run_process("slu", "listen", "--list-devices", **pulse_variables).stdout
    assert "2 microphones match" in run_process(*command, "--device", "monitor", **pulse_variables).stderr
    with start_process(*command, "--device", "room", **pulse_variables) as process:
        process.stderr_reader.wait_for_line("listening to Monitor of Room")
        run_process("paplay", "--device", "room", path, **pulse_variables)
        assert read_next_text(process) == LIGHTS_ON_TEXT

        process.send_signal(signal.SIGSTOP)
        time.sleep(2)
        process.send_signal(signal.SIGCONT)
        process.stderr_reader.wait_for_line("fell behind")
        process.stderr_reader.wait_for_line("only silence")

        run_process("pactl", "unload-module", "2", **pulse_variables)
        process.stderr_reader.wait_for_line("unplugged")
        assert process.wait(10) == 2


def test_listen_on_default_microphone_exits_on_sigint(ctc_model_directory, pulse_variables):
    with start_process("slu", "listen", ctc_model_directory, **pulse_variables) as process:
        process.stderr_reader.wait_for_line("listening to the default")
        process.send_signal(signal.SIGINT)
        assert process.wait(10) == 0


def test_listen_reports_missing_microphone(ctc_model_directory, tmp_path):
    variables = {"PULSE_SERVER": f"unix:{tmp_path}/none", "ALSA_CONFIG_PATH": write_file(tmp_path / "alsa.conf", "")}
    process = run_process("slu", "listen", ctc_model_directory, **variables)
    assert (process.returncode, "no microphone was found" in process.stderr) == (2, True)


def test_listen_follows_alias_and_survives_corrupt_version_or_store(ctc_model_directory, command_samples, tmp_path):
    client = mlflow.MlflowClient(f"sqlite:///{tmp_path}/mlflow.db", f"sqlite:///{tmp_path}/mlflow.db")
    corrupt_directory = shutil.copytree(ctc_model_directory, tmp_path / "corrupt")
    (corrupt_directory / "artifacts" / "model.onnx").write_bytes(b"junk")
    client.create_registered_model("home")
    for source in (FORMAT_1 / "model", ctc_model_directory, corrupt_directory):
        client.create_model_version("home", str(source))
    client.set_registered_model_alias("home", "production", "1")

    def recognize_command(process):
        process.stdin.write(encode_pcm(build_stream(command_samples, 3)))
        process.stdin.flush()
        return read_next_text(process)

    with start_process("slu", "listen", "models:/home@production", "-", "--all", cwd=tmp_path) as process:
        assert recognize_command(process) is None
        client.set_registered_model_alias("home", "production", "2")
        process.stderr_reader.wait_for_line("switched to home v2")
        assert recognize_command(process) == LIGHTS_ON_TEXT
        client.set_registered_model_alias("home", "production", "3")
        process.stderr_reader.wait_for_line("keeping home v2")
        assert recognize_command(process) == LIGHTS_ON_TEXT

    client.set_registered_model_alias("home", "production", "2")
    with start_process("slu", "listen", "models:/home@production", "-", cwd=tmp_path) as process:
        process.stderr_reader.wait_for_line("following")
        (tmp_path / "mlflow.db").write_bytes(b"junk" * 999)
        process.stderr_reader.wait_for_line("keeping home v2")
        assert recognize_command(process) == LIGHTS_ON_TEXT


def test_info_prints_examples_slot_values_and_certificate(ctc_model_directory, ctc_workspace, capsys):
    assert main(["info", ctc_model_directory]) == 0
    output, intents = capsys.readouterr().out, Intents.from_files([ctc_workspace / "sentences.yaml"])
    examples = [line.strip(' "') for line in output.splitlines() if line.startswith('  "')]
    assert [recognize(text, intents).intent.name for text in examples] == ["Switch"] * 3 + ["Timer"] * 3
    for expected in ("minutes: 2, 3, 4, 5", "room: kitchen, Salón", "threshold is 0.", "Not certified", "SYNTHETIC"):
        assert expected in " ".join(output.split())
    assert main(["info", str(FORMAT_1 / "model")]) == 0
    assert "classifies clips" in capsys.readouterr().out


def link_requirements(requirements_file, site_directory):
    """Create and return `site_directory`, with symlinks to the packages in `requirements_file` and their dependencies.

    With that directory as PYTHONPATH, `python -S` can import no other installed package.
    """
    distributions = [Requirement(line).name for line in requirements_file.read_text().split()]
    for name in distributions:  # The list grows during the loop, which gives the transitive closure.
        for dependency in map(Requirement, requires(name) or ()):
            if not dependency.marker or dependency.marker.evaluate({"extra": ""}):
                distributions.append(dependency.name)
    required_names, site_packages = set(map(canonicalize_name, distributions)), Path(pytest.__file__).parents[1]
    site_directory.mkdir()
    for module, providers in packages_distributions().items():
        if module.isidentifier() and required_names.intersection(map(canonicalize_name, providers)):
            for path in site_packages.glob(f"{module}*"):
                if path.name.split(".")[0].split("-")[0] == module and not (site_directory / path.name).exists():
                    (site_directory / path.name).symlink_to(path)
    return site_directory


def test_device_script_runs_with_only_listed_requirements(ctc_model_directory, command_samples, tmp_path):
    model_directory = shutil.copytree(ctc_model_directory, tmp_path / "my model")
    audio_path = write_file(tmp_path / "a.wav", encode_audio(command_samples))
    full_site = link_requirements(model_directory / "requirements-device.txt", tmp_path / "full")
    minimal_site = link_requirements(model_directory / "requirements-listen.txt", tmp_path / "minimal")
    assert not {"torch", "mlflow", "pandas", "av"} & {path.name for path in minimal_site.iterdir()}
    device_command = (sys.executable, "-S", model_directory / "device.py")

    def run_device_script(site_directory, *arguments, stdin=None):
        return run_process(*device_command, *arguments, cwd=tmp_path, stdin=stdin, PYTHONPATH=site_directory)

    assert LIGHTS_ON_TEXT in run_device_script(full_site, "predict", audio_path).stdout
    assert LIGHTS_ON_TEXT in run_device_script(minimal_site, "listen", "-", stdin=encode_pcm(command_samples)).stdout
    assert "Timer" in run_device_script(minimal_site, "info").stdout
    assert "needs the package av" in run_device_script(minimal_site, "predict", audio_path).stderr
    assert "no microphone" in run_process(*device_command, "listen", "--device", "99", PYTHONPATH=minimal_site).stderr
    wyoming_command = (*device_command, "wyoming", "--uri", "tcp://127.0.0.1:0")
    with start_process(*wyoming_command, cwd=tmp_path, PYTHONPATH=minimal_site) as server:
        server.stderr_reader.wait_for_line("serving slu-film")
    script = "from device import Listener, load; print(Listener(load()).feed([0.0] * 999))"
    process = run_process(sys.executable, "-S", "-c", script, cwd=model_directory, PYTHONPATH=minimal_site)
    assert process.stdout == "[]\n"
