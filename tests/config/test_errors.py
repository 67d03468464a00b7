import pytest

from crawlbus.config.loading import load_config
from crawlbus_shared.errors import ConfigError

SEEDS = '\n[sources.seeds]\ntype = "urls"\nurls = ["http://localhost/"]'

# In each, the mistake is on line 2.
INVALID_CONFIGS = [
    ("[fetcher]\ndeley = 1", "Did you mean 'delay'?"),
    ("[fetcher]\nmax-pages = 1", "Did you mean 'max_pages'?"),
    ("#\n[fecher]\ndelay = 1", "Did you mean 'fetcher'?"),
    ("#\ndelay = 1", "It belongs in [fetcher]"),
    ("[broker]\ntask = 'a'", "above the first"),
    ("[feeder]\nsource = []", "Did you mean 'sources'?"),
    ("#\nfetcher = 3", "must be a table"),
    ("#\n[[sources]]\ntype = 'urls'", "must be a table"),
    ("[fetcher]\ndepth = 'deep'", "a whole number, at least 0"),
    ("[fetcher]\ndepth = -1", "at least 0"),
    ("[fetcher]\ndepth = 9223372036854775808", "too large"),
    ('[fetcher]\nexclude = ["\\bdraft\\b"]', "'single quotes'"),
    ("[fetcher]\nseeds = ['http://localhost/']", "[sources.urls]"),
    ("[sources.url-file]\npath = 'http://localhost/urls.txt'", "not a URL"),
    ("fetcher = { sources = ['seeds'], storages = ['index', 'b'] }\nstorages.b.type = 'index'" + SEEDS, "index too"),
    ("[fetcher]\ndepth = true", "a whole number"),
    ("[fetcher]\ndelay = nan", "a number"),
    ("[fetcher]\ndelay = '1'", "Leave out the quotes"),
    ("[fetcher]\norder = 'bredth'", "Did you mean 'breadth'?"),
    ("[fetcher]\nexclude = 'a'", "a list"),
    ("[fetcher]\nexclude = ['(']", "not a regular expression"),
    ("[fetcher]\nsources = 'seeds'", "a list"),
    ("[fetcher]\nuser_agent = '${NO_SUCH_VARIABLE}'", "NO_SUCH_VARIABLE is not set"),
    ("[fetcher]\nuser_agent = '${HOME:-x}'", "${NAME}"),
    ("#\ntask = '../up'", "letters"),
    ('[hosts."a.example"]\ndely = 1', "Did you mean 'delay'?"),
    ('[hosts."a.example"]\nsynonyms = ["b/c"]', "not a host"),
    ('[hosts."a.example"]\ncontent = "<<"', "CSS selector"),
    ("#\n[hosts.a.example]\ndelay = 1", "in quotes"),
    ("#\n[sites.wiki.example.org]\nurl = 'http://localhost/'", "one word"),
    ("#\n[sites.'our wiki']\nurl = 'http://localhost/'", "one word"),
    ("[sites.a]\nurl = 'pages.txt'", "not a web address"),
    ("[sites.a]\nevery = 'daily'\nurl = 'http://localhost/'", "not an interval"),
    ("[sites.a]\nboost = 0\nurl = 'http://localhost/'", "at least 0.01"),
    ("sites.a.url = 'http://localhost/'\nsites.b.url = 'http://localhost'", "the same url"),
    ("[search]\nweights.title = 1000", "from 0 to"),
    ("[sources.a]\ntype = 'url-fil'", "Did you mean 'url-file'?"),
    ("#\n[sources.a]\npath = 'x'", "'type' is missing"),
    ("#\n[sources.a]\ntype = 'url-file'", "'path' is missing"),
    ("[sources.url-file]\npth = 'x'", "Did you mean 'path'?"),
    ("[filters.length]\nenabled = 'maybe'", "true or false"),
    ("[filters.a]\ntype = 'no_such_module:A'", "PYTHONPATH"),
    ("[filters.a]\ntype = 'json:JSONDecodr'", "Did you mean 'JSONDecoder'?"),
    ("[storages.a]\ntype = 'json:JSONDecoder'", "async def store"),
    ("[fetcher]\nsources = ['seeds']" + SEEDS, "storages ="),
    ("[fetcher]\nsources = ['seed']\nstorages = ['index']" + SEEDS, "Did you mean 'seeds'?"),
    ("[fetcher]\nstorages = ['jsonl']\nsources = ['seeds']" + SEEDS, "'path' is missing"),
    ("[fetcher]\nstorages = ['amqp']\nsources = ['seeds']" + SEEDS, "--broker"),
    ("[indexer]\nsources = ['amqp']\nstorages = ['index']", "--broker"),
    ("[indexer]\nstorages = ['index']\nsources = ['seeds']" + SEEDS, "takes reports, not links"),
    ("[fetcher]\nstorages = ['url-queue']\nsources = ['seeds']\n[broker]\nurl = 'amqp://x/'" + SEEDS, "takes links"),
    ("[indexer]\nfilters = ['length']\nsources = ['amqp']\nstorages = ['index']\n[broker]\nurl = 'amqp://x/'", "links"),
    (
        "[indexer]\nsources = ['jsonl']\nstorages = ['jsonl']\n"
        "[sources.jsonl]\npath = 'a'\n[storages.jsonl]\npath = './a'",
        "reads the file that",
    ),
    ("[fetcher]\nproxy = 'x'", "'proxy' in [http]"),
    ("[fetcher]\nuser_agent = '${HOME'", "${NAME}"),
    ("fetcher.exclude = ['a',\n'(']", "not a regular expression"),
    ("fetcher.exclude = ['a',\n3]", "a list of strings"),
    ("filters.paths.kinds = ['logins',\n'calender']", "Did you mean 'calendars'?"),
    ("[hosts.a.headers]\nX-Count = 3", "headers.X-Count: this must be a string"),
    ('[hosts."a.example"]\n[hosts."https://b.example/"]', "not a host"),
    ("[filters.a]\ntype = 'mine.NoDrafts'", "Did you mean 'mine:NoDrafts'?"),
    ("[filters.a]\ntype = 'mine.py:NoDrafts'", "module:Class"),
    ("[services.a]\ntype = 'json:loads'", "must be a class"),
    (
        "storages.jsonl.path = 'a'\nstorages.warc.path = './a'\n"
        "fetcher = { sources = ['seeds'], storages = ['jsonl', 'warc'] }" + SEEDS,
        "storages.jsonl writes there too",
    ),
    ("[fetcher]\ndepth = = 1", "not valid TOML: Invalid value (at column 9)"),
    ('[fetcher]\nuser_agent = "a\ndelay = 1', "not valid TOML"),
    ("[fetcher]\nexclude = [\n\n", "not valid TOML"),
    ("[fetcher]\n[fetcher]", "twice"),
    ('#\ndata = "C:\\Users\\me"', "not valid TOML"),
    ("#\ndata = 'crawls\\docs'", "Windows path"),
    ('#\ndata = "crawls\\new"', "Write it with /"),
]


@pytest.mark.parametrize(("text", "hint"), INVALID_CONFIGS)
def test_error_gives_line_and_remedy(error_of, text, hint):
    message = error_of(text)
    assert message.startswith("a.toml:2: ") and hint in message and "\n" not in message


@pytest.mark.parametrize(
    ("start", "right", "wrong"),
    [
        ("fetcher.exclude", "a", "("),
        ("filters.paths.allow", "a", "\\d("),
        ("filters.content-type.allow", "text/html", "html"),
        ("broker.queues", "a", "a b"),
        ("hosts.a.synonyms", "b", "b/c"),
        ("serve.allow_origin", "https://a.example", "*.example"),
        ("sources.urls.urls", "http://localhost/", " /docs"),
    ],
)
def test_error_gives_the_line_of_the_wrong_list_entry(error_of, start, right, wrong):
    assert error_of(f"{start} = [\n'{right}',\n'{wrong}']").startswith("a.toml:3: ")


def test_all_errors_are_reported_together(error_of):
    message = error_of("[fetcher]\ndeley = 1\ndepth = 'x'\nfilters = [\n'length',\n'nope']\n[limits]\nredirects = -1")
    assert sorted(line.split(": ")[0].strip() for line in message.splitlines()[1:]) == [
        f"a.toml:{line}" for line in (2, 3, 6, 8)
    ]


def test_a_storage_that_needs_bodies_must_be_sent_them(plan, error_of):
    text = """
        broker.url = "amqp://localhost/"
        fetcher.storages = ["amqp"]
        indexer = { sources = ["amqp"], storages = ["folder"] }
        storages.folder.path = "bodies"
    """
    assert "responses = true" in error_of(text)
    assert plan(text, "storages.amqp.responses=true").halves


@pytest.mark.parametrize(
    "text",
    [
        "[broker]\nurl = amqp://me:hunter2@localhost/",
        "[broker]\nurl = 'amqp://me:hunter2/x@localhost/'",
        "[broker]\nurl = ['amqp://me:hunter2@localhost/']",
        "[hosts.a]\nheaders = 'Authorization: hunter2'",
        "[hosts.a]\npasword = 'hunter2'",
        '[hosts.a]\nheaders = { X-Key = "hunter2\\nmore" }',
        "[http]\nproxy = 'me:hunter2'",
        "[fetcher]\nfrontier = 'rds://:hunter2@localhost'",
    ],
)
def test_no_error_repeats_a_secret(error_of, text):
    assert "hunter2" not in error_of(text)


def test_a_wrong_define_and_a_missing_file(error_of):
    assert error_of("", "fetcher.dept=1") == "-D: fetcher.dept: there is no such key. Did you mean 'depth'?"
    assert "dotted.key=value" in error_of("", "fetcher.depth")
    with pytest.raises(ConfigError, match=r"absent\.toml"):
        load_config(["absent.toml"])
