"""Model-written log lines: some with a secret, and some that a diagnosis needs whole.

Values shaped like vendors' tokens are assembled here, so that no scanner finds one in the source.
"""

import base64
import random
import string

_random = random.Random(7)


def _noise(length, letters=string.ascii_letters + string.digits):
    return "".join(_random.choices(letters, k=length))


def _b64(text):
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


def _hex(length):
    return _noise(length, "0123456789abcdef")


_UPPER = string.ascii_uppercase + "234567"
_JWT = ".".join([_b64('{"alg":"HS256"}'), _b64('{"sub":"4412","exp":1790000000}'), _noise(43)])
_KEY = "PRIVATE KEY-----"

# Each is a line with a § where the secret stands, and the secret.
SECRETS = [
    ("could not connect to postgresql://orders:§@db-2.internal:5432/orders", "plumTree88"),
    ("dial redis://:§@cache:6379/0: i/o timeout", "walrusgarden"),
    ("amqps://svc%40corp:§@mq.internal/vhost refused", "p%40ss%2Fw0rd"),
    ("mongodb+srv://app:§@cluster0.example.net/db?retryWrites=true", "Tr0ub@dor#3"),
    ("jdbc:sqlserver://sql1:1433;user=sa;password=§;encrypt=true", "Winter2026!"),
    ("jdbc:oracle:thin:scott/§@ora1:1521/XE failed", "tigerLily9"),
    ("open app:§@tcp(mysql:3306)/shop: bad connection", "mossyStone"),
    ("Server=db;User Id=app;Pwd=§;Timeout=30", "kettle-drum"),
    ("host=db user=app password='§' sslmode=require", "correct horse battery"),
    ("fatal: unable to access 'https://§@git.example.com/a/b.git/'", _hex(40)),
    ('{"dsn":"https:\\/\\/bob:§@files.example.com\\/x"}', "quietOtter4"),
    ("redirect=https%3A%2F%2Fapp%2Fcb%3Faccess_token%3D§%26state%3D1", _noise(28)),
    ("SENTRY_DSN=https://§@o1.ingest.example.io/42", _hex(32)),
    ("Authorization: Bearer §", _noise(32)),
    ("> authorization: Basic §", _b64("deploy:hunter22")),
    ("Proxy-Authorization: Negotiate §", _noise(60)),
    ("headers={'Authorization': 'Token §', 'Accept': '*/*'}", _hex(40)),
    ("map[Accept:[*/*] Authorization:[Bearer §] User-Agent:[Go-http-client/1.1]]", _noise(24)),
    ("map[X-Api-Key:[§] Accept:[*/*]]", _noise(20)),
    ("[(b'host', b'api'), (b'x-api-key', b'§')]", _noise(20)),
    ("Authorization: AWS4-HMAC-SHA256 Credential=x/20260101/s3, Signature=§", _hex(64)),
    ("Cookie: theme=dark; sessionid=§; lang=en", _noise(32)),
    ("Set-Cookie: JSESSIONID=§; Path=/; HttpOnly", _hex(32).upper()),
    ("PRIVATE-TOKEN: §", _noise(20)),
    ("Ocp-Apim-Subscription-Key: §", _hex(32)),
    ("retrying with bearer §", _noise(36)),
    ("DB_PASSWORD=§ DB_HOST=db", "marmalade"),
    ("export AWS_SECRET_ACCESS_KEY=§", _noise(20) + "/" + _noise(19)),
    ("PGPASSWORD=§ psql -h db", "sunflower7"),
    ("MYSQL_PWD=§", "h4rbour"),
    ("spring.datasource.password: §", "lantern_55"),
    ('level=error msg="login failed" user=bob passwd="§"', "two words"),
    ('{"user":"bob","password":"§","remember":true}', 'a\\"quoted,one'),
    ('body="{\\"client_secret\\":\\"§\\",\\"grant_type\\":\\"x\\"}"', _noise(24)),
    ('{"refreshToken": "§"}', "3f2b8c1e-7d4a-4b9e-a1c2-5e6f7a8b9c0d"),
    ('{"name":"DB_PASSWORD","value":"§"}', "gooseberry"),
    ('{"password": §}', "84629175"),
    ('{"api_keys": ["§"]}', _noise(22)),
    ('Parameters: {"user"=>{"password"=>"§"}}', "rubyslipper"),
    ("LoginRequest(username=bob, password=§, otp=null)", "javaBean1"),
    ("Config{Host:db Password:§ Port:5432}", "gopherhole"),
    ('<wsse:Password Type="PasswordText">§</wsse:Password>', "soapbubble"),
    ('<add key="ApiSecret" value="§" />', "dotNetRocks"),
    ("POST /login username=bob&password=§&next=/", "p%21nkfloyd"),
    ("GET /maps/api?center=1,2&key=§ 403", _noise(30)),
    ("GET /blob?sv=2022-11-02&sp=r&sig=§ 403", _noise(40) + "%3D"),
    ("GET /obj?X-Amz-Expires=300&X-Amz-Signature=§", _hex(64)),
    ("GET /oauth/callback?code=§&state=x", _noise(32)),
    ("AccountName=st1;AccountKey=§;EndpointSuffix=core", _noise(86) + "=="),
    ("exec: mysqldump -u root -p§ shop", "dumpTruck5"),
    ("curl -u admin:§ https://es:9200/_cat", "elasticBand"),
    ("docker login -u ci --password § registry.internal", "whaleSong"),
    ("redis-cli -h cache -a § ping", "redRiding"),
    ("sshpass -p § ssh ops@bastion", "shellfish2"),
    ("java -Djavax.net.ssl.keyStorePassword=§ -jar app.jar", "changeme99"),
    ("STATEMENT: ALTER USER app WITH PASSWORD '§';", "elephant$1"),
    ("CREATE USER 'a'@'%' IDENTIFIED BY '§'", "dolphin#2"),
    ("the admin password is § if you need it", "Zebra!2026"),
    ("Invalid API key provided: §", _noise(32)),
    ("Using generated security password: §", "8e557245-73e2-4286-969a-ff57fe326336"),
    ('{"auths":{"reg":{"auth":"§"}}}', _b64("ci:registrypass")),
    ("client-key-data: §", _noise(80)),
    ("\x1b[36mpassword\x1b[0m=§", "colourful1"),
    ("token expired: §", _JWT),
    ("GET /ws/§/stream", _JWT),
    (f"-----BEGIN RSA {_KEY}\n§\n-----END RSA {_KEY}", _noise(64)),
    (f'{{"pem":"-----BEGIN {_KEY}\\n§\\n-----END {_KEY}\\n"}}', _noise(64)),
    (f"bad key -----BEGIN OPENSSH {_KEY}\n§", _noise(70)),
    ("The key § does not exist", "AK" + "IA" + _noise(16, _UPPER)),
    ("clone failed with §", "gh" + "p_" + _noise(36)),
    ("using §", "github" + "_pat_" + _noise(22) + "_" + _noise(59)),
    ("runner got §", "gl" + "pat-" + _noise(20)),
    ("slack said invalid_auth for §", "xo" + "xb-1234567890-1234567890-" + _noise(24)),
    ("POST https://hooks.slack" + ".com/services/T0123ABCD/B0123ABCD/§ 404", _noise(24)),
    ("POST https://api.telegram.org/bot§/sendMessage", "1234567890:A" + "A" + _noise(33)),
    ("charge failed using §", "sk" + "_live_" + _noise(24)),
    ("401 for §", "sk" + "-proj-" + _noise(48)),
    ("quota exceeded for §", "AI" + "za" + _noise(35)),
    ("got §", "ya" + "29." + _noise(60)),
    ("vault denied §", "hv" + "s." + _noise(40)),
    ("mail rejected §", "S" + "G." + _noise(22) + "." + _noise(43)),
    ("publish with §", "np" + "m_" + _noise(36)),
    ("grafana refused §", "gl" + "sa_" + _noise(32) + "_" + _hex(8)),
    ("to=<§>, relay=mx, status=bounced", "maria.lopez+shop@example.co.uk"),
    ("GET /users?email=§ 404", "jon.snow%40example.com"),
    ("Key (email)=(§) already exists.", "zoë@example.org"),
    ("declined card § exp 04/28", "4111 1111 1111 1111"),
    ('{"pan":"§"}', "5555555555554444"),
    ("amex § refused", "3782-822463-10005"),
    ('{"card":{"cvv":"§"}}', "7391"),
]

KEPT = r"""trace_id=4bf92f3577b34da6a3ce929d0e0e4736 span_id=00f067aa0ba902b7
traceparent: 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01
X-Amzn-Trace-Id: Root=1-67891233-abcdef012345678912345678
deployed commit 9fceb02d0ae598e95dc970b74767f19372d61af8
request_id=3f2b8c1e-7d4a-4b9e-a1c2-5e6f7a8b9c0d
pulling app@sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855
dial tcp 10.0.3.17:5432: connect: connection refused
connect to [2001:db8::8a2e:370:7334]:443 failed
lookup orders-db.prod.svc.cluster.local: no such host
git@github.com:acme/shop.git
ssh://git@git.internal:2222/shop.git
Started getty@tty1.service
Stopping postgresql@15-main.service
node rabbit@mq-0.mq.svc.cluster.local is down
npm ERR! @babel/core@7.24.0 requires lodash@4.17.21
at github.com/lib/pq@v1.10.9/conn.go:412
GET /static/logo@2x.png 404
java.lang.Object@6d06d69c is locked
https://registry.internal:5000/@scope/pkg
postgres://orders@db-2:5432/orders
FATAL: password authentication failed for user "orders"
Failed password for root from 203.0.113.9 port 52214 ssh2
Access denied for user 'app'@'10.0.0.4' (using password: YES)
password reset requested for user 4412
password is required
the password is incorrect
invalid password: too short
token expired at 2026-01-02T10:00:00Z
failed to refresh token: context deadline exceeded
failed to get secret: connection refused
error reading credentials: permission denied
SyntaxError: Unexpected token: '}'
Unexpected token < in JSON at position 0
authorization failed for tenant acme
Authorization header is missing
missing bearer token
Basic authentication is disabled
WWW-Authenticate: Bearer realm="api", error="invalid_token"
max_tokens=4096 prompt_tokens=1822
token_count=512 token_type=Bearer
token_ttl=3600 token_expires_in=120
password_min_length=12
secret_name=orders-db-credentials
secretName: tls-cert
secret "db-creds" not found
MountVolume.SetUp failed for volume "kube-api-access-x7k2p"
password_file=/run/secrets/db
private_key_path=/etc/ssl/private/app.key
token_url=https://auth.internal/oauth/token
has_password=true api_key_present=false
password=null token=""
auth=ok auth_method=oidc
author=priya.n
cache_key=user:4412:cart
partition_key=tenant-88 sort_key=2026-01-02
idempotency_key=order-99812-retry-2
duplicate key value violates unique constraint "orders_pkey"
NoSuchKey: key=exports/2026/01/02/part-0001.parquet
key_id=alias/orders kid=2026-01
tests: pass=41 fail=2
bypass=true compass=north
PWD=/srv/app OLDPWD=/root
sudo: ops : TTY=pts/0 ; PWD=/home/ops ; USER=root
session closed after 31s
status code=503 error_code=UPSTREAM_TIMEOUT
ts=1767349800123 ns=1767349800123456789
order 4000123456789012 shipped
offset=5105105105105100 partition=3
bytes_sent=4111111111111111
ratio 0.4111111111111111
arn:aws:iam::123456789012:role/orders-task
arn:aws:secretsmanager:eu-west-1:123456789012:secret:prod/db-AbCdEf
instance i-0abcd1234efgh5678 in subnet-0a1b2c3d
pod task-runner-7d9f8c6b5-xk2lp evicted, disk-pressure-threshold-exceeded-on-node
charge ch_3MtwBwLkdIwHu7ix28a3tqPa for cus_NffrFeUfNV2Hib
ssh-keygen fingerprint SHA256:nThbg6kXUpJWGl7E1IGOCspRomTxdCARLviKw6E5SY8
mkdir -p /var/lib/app && ssh -p 2222 bastion
psql -h db -p 5432 -U orders
docker run -u 1000:1000 -p 8080:80 app:1.4.2
kubectl get secret db-creds -n shop
PGPASSWORD=$DB_PASSWORD psql
at com.acme.auth.TokenService.refresh(TokenService.java:88)
GET token-service:8080/v1/token 200
openssl 3.0.13, kernel 6.1.0-18-amd64, v2.14.0-rc.1""".splitlines()
