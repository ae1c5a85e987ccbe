"""Keys are built from pieces, so that secret scanners find none in this file."""

import copy
import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.text.masking import MASK, Masker

masker = Masker()
RANDOM = "a1B2c3D4e5" * 4
KEY = "sk-" + "ant-api03-" + "A" * 40
KEYS = [
    KEY,
    "sk-" + "test-1234567890abcdefghij",
    "sk-" + RANDOM,
    "AI" + "za" + RANDOM[:35],
    "AK" + "IA" + RANDOM[:16].upper(),
    "gh" + "p_" + RANDOM,
    "github" + "_pat_" + RANDOM,
    "gl" + "pat-" + RANDOM[:20],
    "xo" + "xb-1234567890-" + RANDOM,
    "sk" + "_live_" + RANDOM,
    "hf" + "_" + RANDOM,
    "npm" + "_" + RANDOM,
    "pypi" + "-AgE" + RANDOM,
    ".".join(["ey" + "J" + RANDOM] * 3),
]
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))

# The secret is between « and ».
SECRETS = f"""\
my password is «hunter2!»
The password for the staging db is «Tr0ub4dor&3». Keep it safe.
I changed my password to "«swordfish»"
密码是 «Abc12345»
我的密码是«Abc12345»，别告诉别人
密码：«123456»
数据库密码«Abc12345»
İİİ password: «hunter2»
**Password:** «hunter2»
DB_PASSWORD=«postgres»
DB_PASS=«s3cret»
DB_PASSWORD=«blue_horse»
密码：«swordfish»
my password is «ana.lee1985»
PGPASSWORD=«swordfish» psql -h db
export AWS_SECRET_ACCESS_KEY=«{RANDOM}/K7+x»
MAPS_KEY=«{RANDOM}»
SECRET_KEY = '«django-insecure-(a)b#c»'
app.config["SECRET_KEY"] = "«opensesame»"
password: str = "«hunter2»"
  password: «swordfish»
passphrase = "«correct horse battery staple»"
{{"user": "ana", "password": "«hunter2!»", "port": 5432}}
{{\\"password\\": \\"«hunter2!»\\", \\"port\\": 5432}}
{{"password": "«hun\\"ter2»"}}
const apiKey = '«{RANDOM}»';
api_key = "«abcdefghijklmnopqrstuvwx»"
token: «123e4567-e89b-12d3-a456-426614174000»
Server=db;Pwd=«hunter2»;Database=shop
deploy --password «swordfish» --verbose
deploy --api-key=«{RANDOM}» --verbose
mysql -u root -p«hunter2» shop
curl -u ana:«hunter2» https://example.com
curl -H "Authorization: Bearer «{RANDOM}»" https://example.com
Authorization: Basic «dXNlcjpwYXNz»
send Bearer «{RANDOM}» with it
postgres://ana:«p@ss:w0rd»@db.example.com:5432/shop
redis://:«swordfish»@cache
https://example.com/?access_token=«{RANDOM}»&page=2
https://example.com/?page=2&key=«{RANDOM}»""".splitlines()

ORDINARY = f"""\
the token expires in 24 hours
the password is required
The key is 2FA-everywhere.
The secret is consistency.
the password is SHA256 hashed
JWT密钥用256位
密码是必填项
密码：xxx
password = request.form["password"]
token = get_token()
api_key = os.environ["KEY"]
password: str
connect(password=password, token=token2)
password = hashed
password: req.body.password,
if password == other1:
{{"password": "Password is required"}}
password = input("Password: ") + name["first"]
input("Password:").strip()
url = "?password="+typed+"&page=2"
client_secret: SessionClientSecret
print(f"password={{password!r}}")
the --password option
max_tokens=4096
eos_token = "</s>"
token = "hello"
headers = {{"Authorization": "Bearer invalid_token"}}
The secret is "patience".
cache_key = "user:123"
api_key = "your_api_key"
Authorization: Bearer <token>
PASSWORD=${{VAR}}
postgres://ana:${{PASSWORD}}@db/shop
http://localhost:8080/@ana
docker login --password-stdin
PWD=/home/ana
private_key = "/etc/ssl/site2.pem"
commit {"3f2a9c1e" * 5}
123e4567-e89b-12d3-a456-426614174000
task-1234567890abcdefghijkl and sk-fading-circle-spinner
data:image/png;base64,iVBORw0KGgo/{"AK" + "IA"}{RANDOM}==
It starts with {BEGIN} and goes on.""".splitlines()


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("around", ["{}", "Use {}.", "我的是{}请保存", r'"one\n{}\n"'])
def test_keys_are_known_by_shape(key: str, around: str) -> None:
    assert masker.text(around.format(key)) == around.format(MASK)


@pytest.mark.parametrize("case", SECRETS)
def test_only_the_value_is_masked(case: str) -> None:
    before, secret, after = case.replace("»", "«").split("«")
    assert masker.text(before + secret + after) == before + MASK + after


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_the_same_object(text: str) -> None:
    assert masker.text(text) is text


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\\n", " "])
def test_private_keys_whole_or_cut_off(newline: str) -> None:
    lines = [BEGIN, RANDOM, RANDOM, "Zz==", END]
    assert masker.text(newline.join(lines)) == newline.join([BEGIN, MASK, END])
    assert masker.text(newline.join(lines[:4])) == newline.join([BEGIN, MASK])
    assert masker.text(newline.join([*lines[:3], "Is it valid?"])).endswith(f"{MASK}{newline}Is it valid?")


def test_a_private_key_in_a_numbered_listing() -> None:
    listing = "\n".join(f"{n:6}→{line}" for n, line in enumerate([BEGIN, RANDOM, RANDOM, END], 1))
    assert RANDOM not in masker.text(listing)


def test_the_users_own_patterns() -> None:
    own = Masker([r"ACME-\d+", r"pin (\d+)|no pin", r"mask", r"z*"])
    assert own.text("ACME-12, pin 1234, no pin") == f"{MASK}, pin {MASK}, no pin"


def test_a_tool_call_is_masked_at_any_depth_in_a_copy() -> None:
    def call(password: object, bearer: str, key: str) -> dict[str, object]:
        data = {"password": password, "headers": {"Authorization": f"Bearer {bearer}"}, "name": key}
        plain = {"max_tokens": 4096, "key": "item123", "secret": True, "token": "<token>"}
        return {"type": "tool_use", "id": KEY, "name": "fetch", "input": {"content": [data], key: plain}}

    for password in ("hunter2!", "pässwörd", 123456):
        block = call(password, "opaque", KEY)
        original = copy.deepcopy(block)
        assert masker.block(block) == call(MASK, MASK, MASK)
        assert block == original


def test_binary_data_and_signatures_are_left_alone() -> None:
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": KEY}}
    document = {"type": "document", "source": {"type": "text", "data": KEY}}
    result = masker.block({"type": "tool_result", "tool_use_id": KEY, "content": [image, document]})
    assert result["tool_use_id"] == KEY and result["content"][0] == image
    assert KEY not in json.dumps(result["content"][1])
    thinking = {"type": "thinking", "thinking": KEY, "signature": KEY}
    assert masker.block(thinking) == thinking | {"thinking": MASK}


@given(st.lists(st.sampled_from([*SECRETS, *ORDINARY, *KEYS, MASK, *"\n \"'=:\\"])).map("".join))
def test_masking_twice_changes_nothing(text: str) -> None:
    once = masker.text(text)
    assert masker.text(once) is once


@pytest.mark.parametrize(
    "unit",
    ["a", " ", RANDOM, "sk-", "eyJ", "token=", 'password="', "key:", "密码", "://a:", BEGIN, "mysql "],
)
def test_repeats_take_linear_time(unit: str) -> None:
    started = time.process_time()
    masker.text(unit * (200_000 // len(unit)))
    assert time.process_time() - started < 5
