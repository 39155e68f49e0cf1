"""Model-labelled examples, for the tests and the benchmark. All the people, accounts and secrets are made up.

What must be masked stands between « and ». `‹a36›` becomes 36 random characters of an alphabet, and `¦` is dropped, so
that no token-shaped text is stored. A case that is not a string is plain data whose strings follow the same rules.
"""
# ruff: noqa: RUF001, RUF002

import random
import re
import string

ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "b": string.ascii_letters + string.digits + "+/",
    "d": string.digits,
    "h": "0123456789abcdef",
    "u": string.ascii_uppercase + "234567",
    "w": string.ascii_letters + string.digits + "_-",
}


def build(case, seed=0):
    """The value, and the value as it should be once each marked part has become `§`."""
    rng = random.Random(seed)

    def fill(match):
        return "".join(rng.choices(ALPHABETS[match[1]], k=int(match[2])))

    marked = _each_string(case, lambda text: re.sub(r"‹(\w)(\d+)›", fill, text).replace("¦", ""))
    return (
        _each_string(marked, lambda text: re.sub("[«»]", "", text)),
        _each_string(marked, lambda text: re.sub("(?s)«.*?»", "§", text)),
    )


def outline(masked, kind=r"\w+"):
    return _each_string(masked, lambda text: re.sub(rf"\[REDACTED:{kind}\]", "§", text))


def leaks(case, masked):
    """Whether any word or group of digits that was marked is still there."""
    value, expected = build(case)
    hidden = _words(value) - _words(expected)
    return bool(hidden & _words(outline(masked)))


def _words(value):
    words = set()
    _each_string(value, lambda text: words.update(re.findall(r"[^\W_]+", text)))
    return words


def _each_string(value, change):
    if isinstance(value, dict):
        return {change(key): _each_string(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_string(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


BEGIN, END = "-----BEGIN RSA PRIV¦ATE KEY-----", "-----END RSA PRIV¦ATE KEY-----"

# Examples in which exactly the marked part must be masked, as the right kind and no other.
EXACT_SPANS = {
    "secret": [
        "use «AKIA‹u16›» for the upload",
        "aws_secret_access_key = «‹b40›»",
        "git push with «ghp_‹a36›».",
        "«github_pat_‹a22›_‹a59›»",
        "«glpat-‹w20›»",
        "«sk-proj-‹w120›»",
        "«sk-ant-api03-‹w93›AA»",
        "«sk-‹a48›»",
        "bot «xoxb-‹d12›-‹d13›-‹a24›» is in #general",
        "https://«hooks.slack.com/services/T‹u8›/B‹u10›/‹a24›»",
        "stripe.api_key = '«sk_live_‹a24›»'",
        "https://maps.example/api?key=«AIza‹w35›»&q=x",
        "«hf_‹a34›» «npm_‹a36›» «SG.‹w22›.‹w43›»",
        "line one\\n«ghp_‹a36›»\\nline three",
        "id_token «eyJ‹w30›.eyJ‹w80›.‹w43›» expired",
        f"«{BEGIN}\n‹b64›\n‹b64›\n‹b10›==\n{END}»\nthat was the key",
        f'{{"k": "«{BEGIN}\\n‹b64›\\n‹b20›\\n{END}»\\n"}}',
        f"«{BEGIN}\n‹b64›\n‹b64›\n‹b9›»",
        f"«{BEGIN}\r\nProc-Type: 4,ENCRYPTED\r\nDEK-Info: AES-128-CBC,‹h32›\r\n\r\n‹b64›»\r\n... cut here",
        f"«‹b64›\n‹b64›\n‹b12›\n{END}»",
        "postgres://app:«s3cr3t»@db.example.com:5432/shop",
        "redis://:«p@ss:w0rd»@cache:6379",
        "https://x-access-token:«‹a20›»@github.com/o/r.git",
        "https://blob.example/c?sv=2022&sig=«‹a40›%3D»&se=1",
        "curl -H 'Authorization: Bearer «‹a32›»' https://api.example",
        "Authorization: Basic «dXNlcjpodW50ZXIy»",
        "send Basic «dXNlcjpodW50ZXIy» with it",
        'curl -H "X-Api-Key: «‹h32›»" https://api.example',
        "curl -s -u admin:«hunter2» https://ci.example",
        "Cookie: «sid=‹h24›; theme=dark»\nAccept: */*",
        "password=«hunter2»",
        "password: «swordfish»",
        "login?user=bob&password=«hunter2»&next=home",
        '{"user": "bob", "password": "«two words»"}',
        '"{\\"password\\": \\"«hunter2»\\", \\"n\\": 1}"',
        "{'api_key': '«abcdef»'}",
        "export DB_PASSWORD='«x y z»'\nexport DB_HOST=db",
        "DB_PASS=«letmein»\r\nDEBUG=1",
        "SECRET_KEY=«k#9(x!a$2b)-q»",
        "db:\n  password: «correct horse battery»\n  port: 5432",
        "Server=db;Uid=sa;Pwd=«Tr0ub4dor»;Encrypt=yes",
        "deploy --password «hunter2» --verbose",
        "deploy --api-key=«‹a16›» --verbose",
        "mysql -u root -p«hunter2» shop",
        "sshpass -p «hunter2» ssh box",
        "CREATE USER bob WITH PASSWORD '«hunter2»';",
        "<password>«hunter2»</password>",
        'password: str = "«hunter2»"',
        'config["token"] = "«‹a20›»"',
        "My password is «Summer2024!»",
        "**Password:** «hunter2»",
        "//registry.example/:_authToken=«‹h36›»",
        {"password": "«hunter»"},
        {"headers": {"Authorization": "«Bearer abc»", "Accept": "text/html"}},
        {"clientSecret": "«‹a24›»", "clientId": "shop"},
        {"token": "«abc123def»"},
        {"api_keys": ["«first»", "«second»"]},
        {"credentials": {"user": "bob", "key": "«‹a20›»"}},
        {"env": [{"name": "DB_PASSWORD", "value": "«hunter2»"}, {"name": "MODE", "value": "fast"}]},
        {"argv": ["login", "--password", "«hunter2»", "now"]},
        {"headers": [["X-Api-Key", "«‹a20›»"]]},
    ],
    "card": [
        "«4111111111111111»",
        "pay with «4111 1111 1111 1111» 12/27",
        "«5555-5555-5555-4444».",
        "«4242.4242.4242.4242»",
        "«4242\u00a04242\u00a04242\u00a04242»",
        "カード«４２４２４２４２４２４２４２４２»です",
        "«4242 – 4242 – 4242 – 4242»",
        "amex «3782 822463 10005»",
        "«378282246310005», «6011111111111117», «3530111333300000», «30569309025904», «2223003122003222»",
        "in 2024 «4111 1111 1111 1111» 123 was used",
        "«4111 1111 1111 1111» «5555 5555 5555 4444»",
        "7,bob,«4012888888881881»,2027",
        "pan%3D«4012888888881881»%26",
        {"card_number": "«4111 1111 1111 1112»"},
    ],
    "iban": [
        "«DE89370400440532013000»",
        "to «DE89 3704 0044 0532 0130 00» by Friday",
        "«GB29 NWBK 6016 1331 9268 19» BIC NWBKGB2L",
        "«gb29nwbk60161331926819»",
        "«FR14-2004-1010-0505-0001-3M02-606»",
        "«BE68 5390 0754 7034» «NL91 ABNA 0417 1643 00»",
        "(«NO9386011117947»)",
        "IBAN: «UK12345678901234567890»",
    ],
    "email": [
        "write to «ada@example.com».",
        "Ada <«ada.l+news@mail.example.co.uk»>, «bob@example.org»",
        "'«o'brien@example.ie»'",
        "mailto:«ada@example.com»?subject=hi",
        "«josé@exämple.es»",
        "请联系«ada@example.com»谢谢",
        "?to=«ada%40example.com»&x=1",
        "hello\\n«ada@example.com»",
        "«ada＠example.com»",
        {"«ada@example.com»": 3},
    ],
    "phone": [
        "«+14155552671»",
        "call «+1 (415) 555-2671» today",
        "«+44 20 7946 0958» 2024-05-01",
        "«+44 (0)20 7946 0958»",
        "«+49 30 901820», «+33 6 12 34 56 78»",
        "«+1-555-123-4567»",
        "«0044 20 7946 0958»",
        "«(415) 555-2671» or «415-555-2671» or «415.555.2671» or «415 555 2671»",
        "«1-800-555-0199»",
        "ring «020 7946 0958» or «06 12 34 56 78»",
        "Phone: «4155552671»",
        "call me at «555-0142»",
        {"phoneNumber": "«4155552671»"},
    ],
    "ssn": ["«536-90-4399»", "it is «536 90 4399».", "«536.90.4399»", "SSN: «536904399»", {"ssn": "«536904399»"}],
}

HARMLESS = [
    "2024-05-15T10:00:00.123456+02:00, 2024-05-15 10:00:00 +0200, 01-02-2024 10:30",
    "1715767200 1715767200000 1715767200000000 1715767200000000000 20240515100000",
    "550e8400-e29b-41d4-a716-446655440000 ‹h40› sha256:‹h64›",
    "order 4111111111111112, ORD-2024-000123, 112-4567890-1234567, ISBN 978-3-16-148410-0",
    "0.4111111111111111, 1,234,567.89, +12345678.50, +37.7749295, 192.168.100.1000, v10.15.7",
    "000-12-3456 666-12-3456 900-12-3456 1-536-90-4399-2",
    "DE89370400440532013001",
    "git@github.com:o/r.git logo@2x.png react@18.2.0 @types/node https://user@example.com/",
    "+@pytest.mark.slow\n+def test(): ...",
    "max_tokens=4096 next_page_token=‹a20› token_count: 12 eos_token='</s>'",
    "password=$PASSWORD token=${TOKEN} api_key=<your-key> secret: {{ vault.secret }} password: ********",
    "Authorization: Bearer $TOKEN\nAuthorization: Bearer <token>\ntoken: ${{ secrets.GITHUB_TOKEN }}",
    "postgres://app:${DB_PASSWORD}@db/shop https://example.com:8080/@ada http://a.example:80?to=b@c",
    "password = get_password()",
    "password = os.environ['PASSWORD']\napi_key = settings.API_KEY\nself.token = token",
    "connect(user=user, password=password)",
    "def login(password: str, token: Optional[str] = None): ...",
    "if password == other or token != last: pass",
    'password = input("Password: ")',
    'url = "?token=" + token + "&x=1"',
    "const { password: hashed_password } = await load(); const apiKey = process.env.API_KEY;",
    'headers = {"Authorization": f"Bearer {token}"}',
    "PWD=/home/ada OLDPWD=/tmp bypass=abc123 cat: /etc/passwd: denied",
    "docker login --password-stdin; psql --no-password shop; use the --password flag",
    "Reset your password: click the link. The password is incorrect. The secret: patience.",
    "the bearer instrument needs basic understanding; task-management-and-planning-tools",
    "--- PASS: TestLogin (0.00s)",
    "-----BEGIN PUBLIC KEY-----\n‹b64›\n-----END PUBLIC KEY-----",
    f'if line == "{BEGIN}": return',
    {"max_tokens": 100, "next_page_token": "‹a30›", "token_count": 7, "token": "USDC", "pin": True},
    {"password": "", "api_key": None, "secret": False, "access_token": "$TOKEN", "phone": "unknown"},
    {"properties": {"password": {"type": "string", "description": "The new one", "minLength": 8}}},
    {"amount": 4111.11, "time": 1715767200000, "id": 536904399, "ratio": 0.4111111111111111},
]

# Examples like real agent traffic. No marked word may remain, but more than the marked part may be masked.
AGENT_TRAFFIC = {
    "secret": [
        "services:\n  db:\n    environment:\n      - POSTGRES_PASSWORD=«my_secret_pw»\n      - POSTGRES_DB=shop",
        "ENV NPM_TOKEN «‹h36›»",
        "spring.datasource.password=«Pa$$w0rd»",
        "define('DB_PASSWORD', '«wp-‹a10›»');",
        "$env:OPENAI_API_KEY = '«‹a32›»'",
        'os.environ.setdefault("API_TOKEN", "«‹a24›»")',
        "requests.get(url, auth=('admin', '«‹a12›»'))",
        "aws configure set aws_secret_access_key «‹b40›»",
        "kubectl create secret generic db --from-literal=password=«‹a14›»",
        "client-key-data: «‹b120›==»",
        "password: |\n  «‹a20›»\nuser: bob",
        "DefaultEndpointsProtocol=https;AccountName=st;AccountKey=«‹b86›==»;EndpointSuffix=core.windows.net",
        "mongodb+srv://svc:«‹a16›»@cluster0.ab1cd.mongodb.net/?retryWrites=true",
        "amqp://guest:«a/‹a12›»@broker:5672/",
        "jdbc:postgresql://db/shop?user=app&password=«‹a12›»",
        "https://«‹h40›»@github.com/acme/site.git",
        "SENTRY_DSN=https://«‹h32›»@o1.ingest.sentry.io/42",
        "PRIVATE-TOKEN: «‹w20›»",
        "Set-Cookie: «session=‹a32›; HttpOnly»",
        '{"auths": {"registry.example": {"auth": "«‹b40›=»"}}}',
        "MAILGUN_KEY=«key-‹h32›»",
        "Here's the wifi password for the office: «BlueHeron!42»",
        "The admin login is admin / «‹a12›»",
        "Your verification code is «482913»",
        "username: bob\npassword:\n«‹a12›»",
        "| user | password |\n|---|---|\n| bob | «‹a12›» |",
        '<add key="ApiKey" value="«‹a24›»" />',
        "openssl pkcs12 -export -passout pass:«‹a10›»",
        "PGPASSWORD=«‹a10›» psql -h db",
        "machine api.example login bob password «‹a16›»",
        'token := "«‹a30›»"',
        ":api_key => '«‹h32›»'",
        "Contraseña: «‹a10›»",
        {"db": {"host": "h", "pass": "«swordfish»"}},
        {"SecretString": "«‹a20›»"},
        {"x-goog-api-key": "«‹w30›»"},
        {"new_password": "«Winter is coming»", "old_password": "«summer»"},
        {"mnemonic": "«ripple lamp oyster canyon fabric noble timber ozone velvet anchor mango quiz»"},
        "aws configure set aws_secret_access_key «‹b40›»",
        "npm config set //registry.npmjs.org/:_authToken «‹h32›»",
        "Server=tcp:db.example.net,1433;User ID=app;Password=«‹a14›»;Encrypt=True",
        "Endpoint=sb://x.servicebus.windows.net/;SharedAccessKeyName=root;SharedAccessKey=«‹b43›=»",
        "jdbc:postgresql://db/shop?user=app&password=«‹a12›»&ssl=true",
        "kubectl create secret generic db --from-literal=password=«‹a16›»",
        "PGPASSWORD=«‹a12›» psql -h db",
        "curl -H 'X-Api-Key: «‹h32›»' https://api.example.com",
        "curl -H 'PRIVATE-TOKEN: «‹a20›»' https://git.example.com",
        "https://maps.example.com/api?key=«‹a32›»&q=paris",
        "https://app.example.com/callback?code=«‹a40›»&state=1",
        "DD_APP_KEY: «‹h40›»",
        "SENTRY_DSN=https://«‹h32›»@o1.ingest.sentry.io/2",
        "use «sk-¦lf-‹h8›-‹h4›-‹h4›-‹h4›-‹h12›» for tracing",
        "my tavily one is «tvly-¦dev-‹a32›»",
        "«nvapi-¦‹w64›»",
        "«ghs_¦‹a36›»",
        "«sk-¦ant-oat01-‹w90›»",
        "«1//¦0‹w100›»",
        "«AQ.¦Ab8‹w47›»",
        "openssl enc -aes-256-cbc -pass pass:«‹a12›» -in a",
        "htpasswd -b .htpasswd ann «‹a12›»",
        "echo 'root:«‹a12›»' | chpasswd",
        "root:«$6$‹a8›$‹a86›»:19000:0:99999:7:::",
        "ann,«$2b$12$‹a53›»",
        "wifi psk=«‹a14›»",
        "otpauth://totp/Shop:ann?secret=«‹u32›»&issuer=Shop",
        "Here's the password - «Blue7!‹a6›»",
        "Your temporary password: «Xy7‹a8›»",
        'client = OpenAI(api_key="«‹a40›»")',
        'smtp.login("ann", "«k9‹a14›»")',
        '{"auths":{"r.example.com":{"auth":"«‹b40›»"}}}',
        "    client-key-data: «‹b120›»",
        {"headers": {"X-Auth-Token": "«‹h32›»"}},
        {"SecretAccessKey": "«‹b40›»", "SessionToken": "«‹b120›»"},
        {"new_password": "«correct horse battery»"},
        {"pw": "«k9‹a10›»"},
        {"security_answer": "«Fluffy»"},
        {"webhook_secret": "«‹h32›»"},
        {"env": ["HOME=/root", "STRIPE_KEY=«‹a24›9»"]},
    ],
    "card": [
        "Visa ending soon, full number «4000 0566 5566 5556», exp 03/29",
        "cc#«5105105105105100»",
        "«6200 0000 0000 0005»",
        "«3714-496353-98431»",
        "«4000/0566/5566/5556»",
        "card«4000056655665556»",
        "«4000 0566\n5566 5556»",
        "«3714 4963 5398 431»",
        "«40 00 05 66 55 66 55 56»",
        "<td>«5200828282828210»</td>",
        "charged to «5555 5555 5555 4444», exp 04/29",
        "Amex «3782-822463-10005»",
        {"pan": "«6011111111111117»"},
    ],
    "iban": [
        "Konto «AT61 1904 3002 3457 3201», danke",
        "«ES91 2100 0418 4502 0005 1332»",
        "«IT60 X054 2811 1010 0000 0123 456»",
        "IBAN«CH9300762011623852957»",
        "«pl61 1090 1014 0000 0712 1981 2874»",
        "«nl91 abna 0417 1643 00»",
        "«MT84MALT011000012345MTLCAST001S»;EUR",
        "Bitte auf «AT61 1904 3002 3457 3201» zahlen",
        "acct=«NL91ABNA0417164300»;",
    ],
    "email": [
        "From: =?utf-8?q?Zo=C3=AB?= <«zoe@mail.example.de»>",
        "«FIRST.LAST@EXAMPLE.COM»",
        "[write](mailto:«help_desk@sub-domain.example.travel»)",
        "«иван@пример.рф»",
        "«grace [at] example [dot] org»",
        "«a@x.io»;«b@y.io»",
        "https://app.example/users/«kim@example.net»/profile",
        "From: Ann <«ann.lee+x@mail.example.co.uk»>",
        "mailto:«bo@example.org»?subject=hi",
    ],
    "phone": [
        "WhatsApp «+91 98765 43210»",
        "«+81-3-1234-5678»",
        "«(+44) 7911 123456»",
        "«+55 (11) 91234-5678»",
        "my mobile's «07911 123456»",
        "«212-555-0187» ext. 12",
        "you can reach Dana on «6465550123»",
        "Tel.: «030/901820»",
        "«(02) 9374 4000»",
        "«+86 138 0013 8000»",
        "«138 0013 8000»",
        {"contact": {"mobile": "«98765 43210»"}},
        "WhatsApp «+55 11 91234-5678»",
        "office «(212) 555-0187» ext 4",
        "ring «07700 900123» today",
    ],
    "ssn": [
        "Employee 7, «219-45-8821», hired 2019",
        "social security number is «219458821»",
        "SS# «219458821»",
        "«219‑45‑8821»",
        {"taxpayer_ssn": "«219 45 8821»"},
        "TIN «536-90-4399»",
        {"socialSecurityNumber": "«536904399»"},
    ],
}

_MISSED_STARTS = ("The admin login", "| user |", "«40 00 05", "«138 0013")
KNOWN_MISSES = [case for kind in AGENT_TRAFFIC for case in AGENT_TRAFFIC[kind] if str(case).startswith(_MISSED_STARTS)]
