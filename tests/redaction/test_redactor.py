import base64
import json
import random
import string
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from copilot.errors import UsageError
from copilot.redaction import MARK, Redactor

redact = Redactor().text


def noise(length, alphabet=string.ascii_letters + string.digits):
    """Token-shaped values are made at run time, so that no scanner takes this file for a leak."""
    return "".join(random.Random(length).choices(alphabet, k=length))


# § stands for the secret. Everything around it must survive.
ANY_VALUE = r"""
password=§ user=sam
DB_PASSWORD=§
export PGPASSWORD='§' && psql
PGPASSWORD=§ psql -h db
spring.datasource.password = §
-Djavax.net.ssl.keyStorePassword=§ -Xmx2g
  password: §
  clientSecret: "§" # rotated
login failed for sam with password: § from 10.0.0.1
{"password":"§","user":"sam"}
{"apiKey": "§", "n": 1}
{'secret_key': b'§', 'debug': True}
{:password=>"§", :user=>"sam"}
Settings(user='sam', password='§')
Config{User:sam Password:§ Port:5432}
Login(user=sam, password=§)
password: Some("§")
os.environ["API_TOKEN"] = "§"
[('Host', 'api'), ('X-Api-Key', '§')]
['psql', '--password', '§', '--host', 'db']
<password>§</password>
<add key="SmtpPassword" value="§" />
{"name":"DB_PASSWORD","value":"§"}
app --password § --verbose
app --api-key=§ --verbose
app --token "§" --verbose
GET /login?user=sam&password=§&next=/home HTTP/1.1
GET /v1?access_token=§ HTTP/1.1
user[password]=§&commit=1
Server=db;User Id=sa;Password=§;Encrypt=true
Driver={x};Uid=sa;Pwd=§;
AccountName=logs;AccountKey=§;EndpointSuffix=core.windows.net
postgres://app:§@db.example.com:5432/orders
redis://:§@cache:6379/0
mongodb+srv://app:§@a.example.net,b.example.net/db
postgres://app@srv:§@srv.example.com/db
postgres:\/\/app:§@db\/orders
app:§@tcp(db:3306)/orders
jdbc:oracle:thin:scott/§@db:1521/x
dial app:§@db:5432 failed
Authorization: Bearer § status=401
authorization=Basic §
{"Authorization":["Bearer §"],"Accept":["*/*"]}
map[Authorization:[Bearer §] Accept:[*/*]]
curl -H 'Authorization: token §' https://api.example.com
Proxy-Authorization: §
X-Auth-Token: §
Cookie: sid=§; csrf=§
Set-Cookie: session=§; Path=/; HttpOnly
{"cookie":"a=§; b=§","host":"api"}
curl -sS -u admin:§ https://es:9200
mysql -h db -u root -p§ orders
redis-cli -h cache -a § ping
docker login -u ci -p § registry.example.com
ALTER USER app WITH PASSWORD '§';
CREATE USER app IDENTIFIED BY '§';
requirepass §
the password is § and it fails
//registry.example.com/:_authToken=§
aws_secret_access_key = §
SECRET_KEY_BASE=§
API Key = "§"
AWS Secret Access Key: §
REDIS_AUTH=§ SMTP_PASS=§
{"credentials": {"user":"sam","pass":"§"}}
{"api_keys": ["§", "§"], "user": "sam"}
**Password:** §
STRIPE_KEY=§ REGION=eu
JWT_KEY=§
{"name":"MAILGUN_KEY","value":"§"}
{"password":{"value":"§"}}
{"password": {"meta": {"age": 3}, "old": "§", "new": "§"}, "value": "kept"}
{"credentials":{"password":"§","value":"§","user":"sam"}}
{"api_keys":[{"id":"k1","value":"§"},{"id":"k2","value":"§"}]}
password=Secret(value='§') user=sam
password.current=§
auth=('sam', '§') timeout=3
get(url, auth=HTTPBasicAuth(user, "§"))
AUTH §
sent AUTH default §
[0 10.0.0.1:5000] "AUTH" "sam" "§"
command: { name: 'auth', args: [ '§' ] }
""".strip().splitlines()
ANY_VALUE += [
    "- name: DB_PASSWORD\n  value: §\n- name: PORT\n  value: 80",
    "secret: |\n  §\nport: 80",
    "password:\n  value: §\nport: 80",
    '{\n  "api_keys": [\n    "§",\n    "§"\n  ]\n}',
    "HOME=/root\r\nAPI_TOKEN=§\r\nLANG=C",
    "\x1b[36mpassword\x1b[0m=§ \x1b[36muser\x1b[0m=sam",
]
RANDOM_VALUE = [
    "STRIPE_KEY=§",
    "Incorrect API key provided: §.",
    "sent Bearer § upstream",
    "rejected token § for sam",
    "https://§@sentry.example.com/4",
    "https://blob.example.net/a?sv=2024&sig=§&se=1",
    "/callback?code=§&state=1",
    '{"auths":{"registry":{"auth":"§"}}}',
    "https://hooks.slack.com/services/§",
]
SHORT_RANDOM_VALUE = [
    "stripe_key=§",
    '{"auth":"§"}',
    '{"tokens":["none","§","§"]}',
    '{"tokens":{"access":"§","refresh":"§","kind":"user"}}',
    "apikey § was refused",
    "AUTH § failed",
    "AUTH PLAIN §",
    "session_id=§",
]
VENDOR_TOKENS = [
    "AKIA" + noise(16, string.ascii_uppercase + "234567"),
    *(prefix + noise(36) for prefix in ("ghp_", "github_pat_", "glpat-", "xoxb-", "AIza", "npm_")),
    *(prefix + noise(40) for prefix in ("sk-", "sk-ant-api03-", "sk_live_", "hf_", "hvs.")),
    f"SG.{noise(22)}.{noise(43)}",
    f"eyJ{noise(20)}.eyJ{noise(50)}.{noise(43)}",
    f"eyJ{noise(20)}.eyJ{noise(9)}",
    f"$2b$12${noise(53)}",
]
PERSONAL = [
    "sam.o'neil+ops@mail.example.co.uk",
    "josé@example.es",
    "sam%40example.com",
    "4111111111111111",
    "4111 1111 1111 1111",
    "5555-5555-5555-4444",
    "3782 822463 10005",
]
KEPT = r"""
trace_id=4bf92f3577b34da6a3ce929d0e0e4736 span_id=4111111111111111
commit 9f3c2ab7d1e04c55a1b2c3d4e5f60718293a4b5c in v2.14.0-rc.1
request 123e4567-e89b-12d3-a456-426614174000 to db-1.eu.example.com (10.4.0.7:5432, [::1]:80)
registry.example.com:5000/app@sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
https://registry.example.com:5000/app@sha256:9f86d081
ts=1700000000004 ns=1700000000000000008 at 20261215143000 ratio=0.4111111111111111
blk_-4111111111111111 and order 4111111111111112
input_tokens=123 max_tokens: 4096 token_count=17 token_type=Bearer tokens=900
FATAL: password authentication failed for user "app"
Failed password for invalid user admin from 10.0.0.1 port 22 ssh2
Access denied for user 'app'@'10.0.0.1' (using password: YES)
invalid password: must be at least 8 characters
failed to refresh token: context deadline exceeded
failed to fetch token: oauth2: cannot fetch token: 401 Unauthorized
token: expired
failed to get secret: secrets "db" not found
serviceAccountToken: /var/run/secrets/token
tests pass=12 fail=0
SyntaxError: Unexpected token: '<'
open /etc/passwd: permission denied
secret "db-credentials" not found
secretName: tls-cert-2026 password_file=/run/secrets/db PWD=/srv/app
arn:aws:secretsmanager:eu-west-1:123456789012:secret:orders
kubectl -n $NS get secret db-credentials -o yaml
curl -H "Authorization: Bearer $TOKEN" -u admin:${PASSWORD} https://api.example.com
PGPASSWORD=$(vault read -field=pw db) psql postgres://app:$PW@db/orders
app --token <your token> --password "$DB_PASSWORD" --password-stdin
password: {{ .Values.password }}
password=**** token=null secret="" password= user=sam
adoptions@db.example.com_Database::SQL adoptions@db.us-west-2.example.com_Database::SQL
git clone git@github.com:example/app.git
ssh -i key.pem deploy@bastion.example.com
scp dump.sql deploy@db.example.com:/tmp
postgres://app@db.example.com/orders
[LeaseRenewer:sam@node-41:9000] spark://CoarseGrainedScheduler@10.10.34.11:48069
getty@tty1.service lodash@4.17.21 icon@2x.png java.base@17.0.2 rabbit@mq-0.mq.svc.cluster.local
idempotency_key=Zx81kQp0LmN4vB7cR2tY next_page_token=Zx81kQp0LmN4vB7cR2tY
cache_key=Zx81kQp0LmN4vB7cR2tY key=user:42 signature=a3f9c1d27be04455 code=500
auth: user logged in; authorization: denied by policy; auth=ldap
Basic authentication is off; Bearer token missing
task-0123456789abcdefghijklmn disk-0123456789abcdefghijklmn
dial tcp auth-token:8080: connection refused
    token = get_token(user)
    connect(password=self.password)
required fields: ["password", "email"]
mysql -h db -P 3306 -u app -p orders
--- PASS: TestLogin (0.00s)
msg="Enter password:" user="sam"
CACHE_KEY=Zx81kQp0LmN4vB7cR2tY PARTITION_KEY=tenant-8 IDEMPOTENCY_KEY=a1b2c3 PRIMARY_KEY=id
ROUTING_KEY=orders.created KMS_KEY=alias/orders ER_DUP_KEY: orders_pkey
export SSH_KEY=~/.ssh/id_ed25519 TLS_KEY=/etc/tls2.pem DEPLOY_KEY=$HOME/.ssh/deploy
session_id=123e4567-e89b-12d3-a456-426614174000 session_id=88412 session_id=9f3c2ab7d1e0
{"tokens":["hello","world"],"auth":"OAuth2Bearer"}
sort_by_key=byUserId brandKey=KSBrandID auth=HTTPBasic
{"password":{"min_length":8,"error":"too short"},"value":"kept"}
{"auth":{"request_id":"4bf92f3577b34da6a3ce929d0e0e4736","method":"oidc"}}
token.refresh=failed apikey missing
ERR AUTH <password> called without any password configured; NOAUTH Authentication required
AUTH failed user123
AUTH user123 logged in
AUTH 4bf92f3577b34da6a3ce929d0e0e4736 accepted from 10.0.0.1
250-AUTH CRAM-MD5 XOAUTH2
services: ["auth", "orders"]
gcloud auth activate-service-account deploy@shop.iam.gserviceaccount.com
gcloud projects add-iam-policy-binding p --member=serviceAccount:1@cloudbuild.gserviceaccount.com
rsync -a dump.sql ops@db.example.com:backups
ssh-copy-id -i key.pub ops@db.example.com
kinit -kt kafka.keytab kafka/broker-1.example.com@EXAMPLE.COM
""".strip().splitlines()


@pytest.mark.parametrize("secret", ["hunter2", "S3c!r3t#x*9", noise(32) + "=="])
def test_a_named_value_goes_and_its_surroundings_stay(secret):
    wrong = [(t, redact(t.replace("§", secret))) for t in ANY_VALUE]
    assert [got for t, got in wrong if got != t.replace("§", MARK)] == []


@pytest.mark.parametrize("depth", [1, 2])
def test_json_inside_json_is_redacted_and_stays_json(depth):
    for template in ANY_VALUE:
        if template.startswith(("secret: |", "\x1b")) or "\\/" in template:
            continue
        text = template.replace("§", "hunter2")
        for _ in range(depth):
            text = json.dumps({"log": text})
        assert "hunter2" not in redact(text)
        json.loads(redact(text))


@pytest.mark.parametrize("template", RANDOM_VALUE)
def test_a_random_value_in_a_doubtful_place_goes(template):
    assert redact(template.replace("§", noise(32))) == template.replace("§", MARK)


@pytest.mark.parametrize("template", SHORT_RANDOM_VALUE)
@pytest.mark.parametrize("secret", ["Zq8xKp3vTw9m", noise(32)])
def test_a_short_scrambled_value_goes_too(template, secret):
    assert redact(template.replace("§", secret)) == template.replace("§", MARK)


@pytest.mark.parametrize("value", VENDOR_TOKENS + PERSONAL, ids=lambda value: value[:6])
def test_a_known_shape_goes_wherever_it_stands(value):
    for template in ("§", "saw § twice.", '{"x":"§"}', "(§)", "a=§&b=1", "one\\n§\\ntwo", "'§'"):
        assert redact(template.replace("§", value)) == template.replace("§", MARK)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"password":"a \\"b\\" c","n":1}', '{"password":"§","n":1}'),
        ('{"password":"cut off in the mid', '{"password":"§'),
        ("password: correct horse battery\nport: 1", "password: §\nport: 1"),
        ("amqp://app:p@ss@mq:5672/v", "amqp://app:§@mq:5672/v"),
        ("amqp://app:p/s?s@mq:5672/v", "amqp://app:§@mq:5672/v"),
        ("postgres://u:p@ss/w0rd@db:5432/x", "postgres://u:§@db:5432/x"),
        ("postgres://u:p@s?s,@w/rd@db/x", "postgres://u:§@db/x"),
        ("postgres://u:pw@db/x?role=a@b", "postgres://u:§@db/x?role=a@b"),
        ("https://u:pw@registry/@scope/pkg", "https://u:§@registry/@scope/pkg"),
        ("https://u:pw@example.com/app.git@v1", "https://u:§@example.com/app.git@v1"),
        ("amqp://u:pw@mq1,amqp://u:pw@mq2", "amqp://u:§@mq1,amqp://u:§@mq2"),
        ("DB_PASSWORD: Correct Horse 9\nPORT: 1", "DB_PASSWORD: §\nPORT: 1"),
        ('{"auth":"Y2k6cGFzcw=="}', '{"auth":"§"}'),
        ("password=a,b&c user=sam", "password=§ user=sam"),
        ("Uid=sa;Pwd={a;b c};Db=x", "Uid=sa;Pwd=§;Db=x"),
        ("Uid=sa;Password=two words;Db=x", "Uid=sa;Password=§;Db=x"),
        ('Authorization: Digest username="sam", response="6629fae4"', "Authorization: Digest §"),
        ("next=%2Flogin%3Fpassword%3Dhunter2", "next=%2Flogin%3Fpassword%3D§"),
    ],
)
def test_awkward_values(text, expected):
    assert redact(text) == expected.replace("§", MARK)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\\n", " "])
def test_private_keys_whole_or_cut_off(newline):
    body = [noise(200)[start : start + 64] for start in (0, 64, 128)] + [noise(22) + "=="]
    begin, end = (f"-----{edge} RSA PRIVATE " + "KEY-----" for edge in ("BEGIN", "END"))
    assert (
        redact(newline.join(["key", begin, *body, end, "ok"])) == f"key{newline}{MARK}{newline}ok"
    )
    assert redact(newline.join([begin, *body[:2], body[2][:5]])) == MARK
    assert redact(newline.join([begin, *body, "retry in 5s"])) == f"{MARK}{newline}retry in 5s"
    tail = redact(newline.join([*body, end]))
    assert [line for line in body if line in tail] == []
    assert redact(f"12:00:01 INFO {body[1]}") == f"12:00:01 INFO {MARK}"


@pytest.mark.parametrize("text", KEPT)
def test_what_a_diagnosis_needs_stays(text):
    assert redact(text) == text


def test_data_keeps_its_shape_and_loses_values_under_secret_names():
    data = {
        "password": 1234,
        "secret": {"value": "abc", "version": "2"},
        "headers": {"Authorization": ["Bearer abc"], "X-Api-Key": "abc"},
        "env": [{"name": "DB_PASSWORD", "value": "abc"}, {"name": "PORT", "value": "80"}],
        "by_user": {"a@example.com": 1, "b@example.com": 2},
    }
    assert Redactor().data(data) == {
        "password": MARK,
        "secret": {"value": MARK, "version": "2"},
        "headers": {"Authorization": [MARK], "X-Api-Key": MARK},
        "env": [{"name": "DB_PASSWORD", "value": MARK}, {"name": "PORT", "value": "80"}],
        "by_user": {MARK: 1, f"{MARK} 1": 2},
    }
    kept = {"idempotency_key": noise(24), "next_page": noise(24), "input_tokens": 9, "token": None}
    kept |= {"id": "a3f9c1d2", "session": noise(24), "auth": "healthy", "has_password": True}
    assert Redactor().data(kept) == kept


def test_our_own_secrets_go_in_every_spelling():
    secret = 'plain "words"/here'
    redactor = Redactor(secrets=[secret + "\n", "", "admin"])
    encoded = base64.b64encode(secret.encode()).decode()
    for form in (secret, quote(secret, safe=""), json.dumps(secret)[1:-1], encoded):
        assert redactor.text(f"got {form}.") == f"got {MARK}."
    assert redactor.text("admin, not administrator") == f"{MARK}, not administrator"


def test_a_users_pattern_adds_to_the_rules_and_never_splits_a_mark():
    redactor = Redactor([r"CUST-\d+", r"[A-Z]{4}", r"z*"])
    assert redactor.text("CUST-12 password=abc") == f"{MARK} password={MARK}"


def test_a_bad_pattern_is_named():
    with pytest.raises(UsageError, match=r"pattern '\(oops' is not valid"):
        Redactor(["(oops"])


PIECES = [*ANY_VALUE, *KEPT, *PERSONAL, *VENDOR_TOKENS, *"\"'\\=:@ \n", "password", MARK]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=8))
def test_redacting_twice_changes_nothing(pieces):
    once = redact("".join(pieces).replace("§", "hunter2"))
    assert redact(once) == once


HOSTILE = [
    *("a", "\\", " ", "-", "4", "4111 ", "a@", "a.", "@a.", "://a:", "a:", "eyJ", "-eyJ", "sk-"),
    *("password", "key=", "auth=", "token=${", "token:", "token=f(", 'key="', "cookie:", "pw "),
    *("authorization: ", "authorization: a b=", "cookie: a=;", "<token>", "secret: |\n ", "key%3D"),
    *("curl ", "mysql -", "Bearer ", "-----BEGIN PRIVATE " + "KEY-----", "private ", "a%40"),
    *("token={", "token={value=a.", "auth={value:", "auth=(", "AUTH ", '"AUTH" ', "://a:b@c/"),
    *('tokens:["a",', 'tokens:[\'a","', "key.", "scp a@b.co:"),
]


@pytest.mark.slow
@pytest.mark.parametrize("piece", HOSTILE)
def test_hostile_text_is_finished(piece):
    """At this size a rule that is not linear would stall the suite."""
    text = piece * (30_000 // len(piece)) + " private @ password=hunter2"
    assert "hunter2" not in redact(text) or piece.endswith(("=", '"'))
