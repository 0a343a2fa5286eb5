import sys
from functools import partial
from types import ModuleType

import pytest

from eyechart.core.code_identity import code_identity, running_code


def define(source):
    namespace = {"__name__": "users_script"}
    exec(source, namespace)
    return namespace["model"]


FLAGS = "import argparse\nargs = argparse.Namespace(w='{}')\n"
SOURCES = {
    "constant": "def model(i, p): return '{}'",
    "global": "WORD = '{}'\ndef model(i, p): return WORD",
    "dict": "SETTINGS = dict(word='{}')\ndef model(i, p): return SETTINGS['word']",
    "default": "def model(i, p, word='{}'): return word",
    "helper": "def word(): return '{}'\ndef model(i, p): return word()",
    "closure": "model = (lambda word: lambda i, p: word)('{}')",
    "attribute": (
        "class M:\n def __init__(self, w): self.w = w\n def __call__(self, i, p): return self.w\n"
        "model = M('{}')"
    ),
    "flags": f"{FLAGS}def model(i, p): return args.w",
    "class attribute": "class Settings: w = '{}'\ndef model(i, p): return Settings.w",
    "setter": (
        "class M:\n def use(self, w): self.w = w\n def __call__(self, i, p): return self.w\n"
        "model = M()\nmodel.use('{}')"
    ),
    "pattern": "import re\nWORD = re.compile('{}')\ndef model(i, p): return WORD.match(p)",
    "namesake": "reply = '{}'\ndef model(i, p): i.reply = reply",
    "method": "class M:\n def ask(self, i, p): return '{}'\nmodel = M().ask",
    "flag of a helper": f"{FLAGS}def word(): return args.w\ndef model(i, p): return args, word()",
    "flags passed on": f"{FLAGS}def word(a): return a.w\ndef model(i, p): return word(args)",
    "all flags": f"{FLAGS}def model(i, p): return vars(args)",
    "copied flag": f"{FLAGS}class C: pass\nconfig = C()\ndef model(i, p): config.w = args.w",
    "copied attribute": (
        "class M:\n def __call__(self, i, p): self.config.w = self.w\n"
        "model = M()\nmodel.w, model.config = '{}', M()"
    ),
    "slots": "class C: __slots__ = ['w']\nc = C()\nc.w = '{}'\ndef model(i, p): return c.w",
    "private": "class M:\n _W = '{}'\n def __call__(self, i, p): return self._W\nmodel = M()",
    "overridden": (
        "class B:\n def __call__(self, i, p): return '{}'\n"
        "class M(B):\n def __call__(self, i, p): return super().__call__(i, p)\nmodel = M()"
    ),
    "cached property": (
        "import functools\nclass M:\n @functools.cached_property\n def w(self): return '{}'\n"
        "model = M()"
    ),
    "template": "import string\nT = string.Template('{}')\ndef model(i, p): return T.substitute()",
    "built-in method": "fill = '{}'.format\ndef model(i, p): return fill(p)",
    "range": "SIZES = range(len('{}'))\ndef model(i, p): return SIZES",
    "changed result": "def words(): return ['{}']\ndef model(i, p): return words().pop()",
    "settings that it also writes to": (
        "CFG = dict(w='{}')\ndef model(i, p):\n CFG.setdefault('n', 1)\n return CFG['w']"
    ),
    "key of a log": "KEY, log = '{}', dict()\ndef model(i, p): log[KEY].append(p)",
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_what_changes_the_answer_changes_the_identity(source):
    yes, again, no = (code_identity(define(source.format(word))) for word in ("yes", "yes", "no"))
    assert yes == again != no


def test_a_flag_that_no_code_mentions_does_not():
    source = FLAGS + "def model(i, p): return args.other"
    assert code_identity(define(source.format("yes"))) == code_identity(define(source.format("no")))


def test_it_covers_a_function_in_the_user_s_package(tmp_path, monkeypatch):
    def identity(word):
        package, module = ModuleType("own"), ModuleType("own.words")
        package.words = module
        for one in (package, module):
            one.__file__ = str(tmp_path / "own.py")
            monkeypatch.setitem(sys.modules, one.__name__, one)
        exec(f"def word(): return '{word}'", vars(module))
        return code_identity(define("import own.words\ndef model(i, p): return own.words.word()"))

    assert identity("yes") == identity("yes") != identity("no")


def test_a_partial_covers_its_arguments():
    model = define("def model(i, p, word): return word")
    assert code_identity(partial(model, word="a")) != code_identity(partial(model, word="b"))


@pytest.mark.parametrize(
    "source",
    [
        "calls = []\ndef model(i, p): calls.append(p)",
        "calls = 0\ndef model(i, p):\n global calls\n calls += 1",
        "calls = {'n': 0}\ndef model(i, p): calls['n'] += 1",
        "class L: n = 0\nlog = L()\ndef model(i, p): log.n += 1",
        "class M:\n def hit(self): self.n = 1\n def __call__(self, i, p): self.hit()\nmodel = M()",
        "cache = {}\ndef model(i, p): cache[p] = 1",
        "class M:\n n = 0\n def __call__(self, i, p): self.n += 1\nmodel = M()",
        "class M:\n n = 0\n def __call__(self, i, p): M.n += 1\nmodel = M()",
        "class M:\n def __call__(self, i, p): self.last = p\nmodel = M()",
        "class M:\n seen = {}\n def __call__(self, i, p): self.seen[p] = i\nmodel = M()",
        "class M:\n def __call__(self, i, p): self.log.n = 1\nmodel = M()\nmodel.log = M()",
        "log = {'calls': []}\ndef model(i, p): log['calls'].append(p)",
    ],
)
def test_counters_and_caches_do_not(source):
    model = define(source)
    with running_code():
        before = code_identity(model)
        model([], "prompt")
        assert code_identity(model) == before
    assert code_identity(model) == code_identity(define(source)) == before
