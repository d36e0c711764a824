import random
import shutil
import string
import subprocess
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rag.core.redaction import PLACEHOLDER, without_secrets, without_secrets_or_homes

PLACES = [
    "train.py --api_key {} --lr 3",
    "train.py --hf-token={}",
    "Command '['wandb', 'login', '{}']' returned non-zero exit status 1.",
    "['python', 'a.py', '--api_key', '{}']",
    "wandb login --relogin {}",
    "WANDB_KEY={} python a.py",
    'export HF_TOKEN="{}"',
    "os.environ['WANDB_API_KEY'] = '{}'",
    'wandb.login(key="{}")',
    "login(token={})",
    "Authorization: Basic {}",
    "{{'Authorization': 'Bearer {}', 'Accept': 'text'}}",
    '{{\\"client_secret\\": \\"{}\\"}}',
    "x-api-key: {}",
    "AccountName=acme;AccountKey={};EndpointSuffix=example",
    "with url: /c/w.bin?sig={}&se=2027",
    "https://b.example/w.bin?X-Amz-Date=1&X-Amz-Signature={}",
    "postgres://ada:{}@db.example/runs",
    "https://{}@git.example/a.git",
    "curl -u ada:{} https://h.example",
    "docker login -u ada -p {}",
    "mysql -u ada -p{} runs",
    "mysqldump -h db -p'{}' runs",
    "['mysql', '-u', 'ada', '-p{}', 'runs']",
    "redis-cli -h db -a {} ping",
    "sshpass -p{} ssh node1",
    "Incorrect API key provided: {}.",
]
ADVICE = [
    "mysql -u ada -p runs; mysql -P3306 --port=3306; ['mysql', '-p', 'runs']; mysql db | tar -pxf",
    "Run rm -rf /home/scratch and ls /home/shared/x /root/.cache",
    "git clone ssh://git@host/a.git https://ada@host/b https://ada:$TOKEN@host/c",
    "token=args.hf_token, api_key=get_key(), token=hf_token, password=db_password",
    "token=os.environ['HF_TOKEN'], use_auth_token=True, token=None, API_KEY=cfg.key",
    "pad_token=tokenizer.eos_token, eos_token='<|im_end|>', --pad_token [PAD]",
    "export HF_TOKEN=$(cat ~/.token) WANDB_API_KEY=YOUR_API_KEY HF_TOKEN=<token>",
    "Pass --token instead, or --password with it. Run wandb login again. A Bearer token works.",
    "KeyError: 'input_ids'; key='layer1.0.conv1.weight'; key=resnet152; LABEL_KEY=input_ids",
    "Unexpected key: BatchNorm2d, invalid token: expected, password: required",
    "SSH_KEY=~/.ssh/id_ed25519 --private-key /etc/keys/a.pem max_tokens=1000000",
    "pip install sk-learn-contrib-lightning; git checkout 3f2a9c1d5e7b3f2a9c1d5e7b3f2a9c1d5e7b0a11",
    "token = self.model.IdToPiece(index); token: TextGenerationStreamOutputToken",
    "Run hf auth token | xargs echo, pass --token explicitly, and use Bearer authentication.",
    "sorted(rows, key=itemgetter(1)); https://h.example/a?page=2&author=ada",
]
SEEDED = settings(derandomize=True, max_examples=300, deadline=None)


def made_up(seed):
    chance = random.Random(seed)
    alphabet = chance.choice(["0123456789abcdef", string.ascii_letters + string.digits])
    return "".join(chance.choices(alphabet, k=chance.randint(20, 64)))


@SEEDED
@given(st.sampled_from(PLACES), st.integers(0, 10**6), st.sampled_from(ADVICE))
def test_a_secret_goes_and_all_around_it_stays(place, seed, advice):
    text = f"{advice}\n{place.format(made_up(seed))}\n{advice}"
    assert without_secrets(text) == text.replace(made_up(seed), PLACEHOLDER)


@pytest.mark.parametrize("place", PLACES)
def test_every_place_is_known(place):
    assert without_secrets(place.format("a1b2c3d4e5f6g7h8")) == place.format(PLACEHOLDER)


@pytest.mark.parametrize(
    ("place", "secret"),
    [
        ("PGPASSWORD={} psql", "swordfish"),
        ("connect(password='{}')", "correct horse"),
        ('load(x, token="{}")', "made-up-secret"),
        ("train.py --api_key {}", "onlylowercaseletters"),
        ("Cookie: {}", "session=a1b2c3d4e5f6g7h8; id=4"),
        ("redis://:{}@cache", "p@ss"),
        ("Use {}.", "hf_" + "aB3" * 11),
        ("AccountKey={};", "Zm9v/YmFy+cXV4MTIz=="),
        ("--api_key {0} was refused: {0}", "made-up-key-1"),
    ],
)
def test_other_shapes_of_secret(place, secret):
    assert without_secrets(place.format(secret)) == place.format(PLACEHOLDER)


@pytest.mark.parametrize("advice", ADVICE)
def test_advice_stays(advice):
    assert without_secrets(advice) == advice


@SEEDED
@given(st.lists(st.sampled_from([*PLACES, *ADVICE]) | st.text(max_size=9), max_size=5))
def test_a_second_pass_changes_nothing(pieces):
    once = without_secrets("\n".join(pieces).replace("{}", made_up(1)))
    assert without_secrets(once) == once


def test_a_secret_of_the_environment_goes_wherever_it_stands(monkeypatch):
    monkeypatch.setenv("ACME_TOKEN", "plainwords")
    monkeypatch.setenv("LABEL_KEY", "input_ids")
    monkeypatch.setenv("SSH_KEY", "/etc/keys/a1")
    monkeypatch.setenv("NO_IMPLICIT_TOKEN", "1")
    kept = "input_ids /etc/keys/a1 1"
    assert without_secrets(f"/x/plainwords.bin {kept}") == f"/x/{PLACEHOLDER}.bin {kept}"


def test_homes_go_only_from_what_is_handed_on():
    text = r"C:\Users\Ada Byron\run.py and /Users/ada/x and /home/shared/x"
    assert without_secrets_or_homes(text) == r"~\run.py and ~/x and /home/shared/x"


@pytest.mark.parametrize("line", ["up --key {} file", "KEY={}", "up {}"])
def test_the_placeholder_cannot_run(line):
    with pytest.raises(SyntaxError):
        compile(f"key = {PLACEHOLDER}", "fix", "exec")
    for shell in filter(shutil.which, ("sh", "bash", "zsh")):
        checked = subprocess.run([shell, "-nc", line.format(PLACEHOLDER)], capture_output=True)
        assert checked.returncode


@pytest.mark.parametrize("piece", ["a", "key=", "token='", "://a:", "eyJ-", "sk-", "aB", "curl "])
def test_a_long_line_is_quick(piece):
    started = time.process_time()
    without_secrets("token=" + piece * (20_000 // len(piece)))
    assert time.process_time() - started < 3
