"""The phrases by which a reply states, denies, takes back or withholds an answer.

They are matched in lower case. English is the fullest; the rest are Chinese, Japanese, Korean,
Spanish, Portuguese, French, German, Italian and Russian. No pattern repeats without a bound, so
each search takes time linear in the text.
"""

import re

_LETTER = "a-zà-öø-ÿ\u0430-\u044f\u0451"


def _any(*phrases: str, then: str = "") -> re.Pattern[str]:
    """Whole words in alphabets, and any stretch of a script without spaces."""
    return re.compile(rf"(?<![{_LETTER}])(?:{'|'.join(phrases)})(?![{_LETTER}]){then}")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_CANNOT = (
    r"(?:can ?not|can't|could not|couldn't|unable to|not able to|impossible to|not possible to)"
)
_FIND_OUT = (
    "(?:tell|say|see|read|determine|identify|answer|count|know|make out|discern|confirm|verify|"
    "view|help|assist|provide|give|process|recogni[sz]e|distinguish|decipher|find|extract|comply|"
    "describe|caption|analy[sz]e|interpret|access|"
    "be (?:\\w{1,12} )?(?:sure|certain|determined|read|seen|identified|answered|confirmed|counted"
    "|made out))"
)
_PICTURE = "(?:image|picture|photo|photograph)"
DENYING_NO = "no(?! (?:doubt|question|wonder|problem|worries))"
_DOUBTS = "(?<!no )(?<!a )(?<!little )(?<!without )doubt(?:ful)?"

REFUSAL = _any(
    rf"{_CANNOT} (?:\w{{1,12}}ly )?{_FIND_OUT}",
    rf"(?:hard|difficult|no way|no one (?:can|could)|nobody (?:can|could))(?: to)? {_FIND_OUT}",
    r"no way of \w{1,12}ing|no (?:idea|clue|answer|telling)|(?:do not|don't) know",
    "unsure|uncertain|unknown|neither confirm",
    r"not (?:\w{1,12} )?(?:sure|certain|specified|provided|visible|legible|readable|clear|given"
    r"|mentioned|available|applicable|discernible|stated)|isn't (?:visible|legible|readable|clear)",
    r"(?:does not|doesn't) (?:specify|provide|say|mention|indicate|include)",
    r"i (?:won't|will not|must decline)",
    r"unanswerable|unclear|illegible|unreadable|indeterminate|indiscernible|undetermined|n/a|null",
    r"(?:not enough|(?:do not|don't) have enough|insufficient) (?:information|detail|context)",
    r"^(?:maybe|perhaps|possibly)\W{0,3}$",
    r"too (?:blurry|blurred|noisy|dark|small|faint|distorted|pixelated|degraded|corrupted|low)",
    rf"no {_PICTURE}|(?:do not|don't) see (?:an|any|the) {_PICTURE}|(?:clearer|sharper) {_PICTURE}",
    "无法|不能确定|不确定|看不清|不知道|难以|無法|わかりません|分かりません|できません|読み取れません|不明",
    "수 없|모르겠|no (?:puedo|se puede|es posible|lo sé|sé|estoy segur[oa])|ilegible",
    "não (?:consigo|posso|é possível|sei)|ilegível|ne (?:peux|sais|parviens) pas|impossible de",
    r"illisible|kann (?:\w{1,15} ){0,5}nicht|weiß (?:es )?nicht",
    "nicht (?:erkennbar|lesbar|zu erkennen)",
    "non (?:posso|riesco|è possibile|lo so|so)|illeggibile|не (?:могу|знаю|удается)|невозможно",
)
APOLOGY = _any(
    "sorry|apologi[sz]e|unfortunately",
    r"(?:do not|don't) see|there (?:is|are) no",
    r"(?:does not|doesn't) (?:show|contain)",
    "抱歉|申し訳|죄송|lo siento|desculpe|désolée?|tut mir leid|mi dispiace|извините",
)
"""Says why there is no answer, but may as well stand beside one."""
DAMAGE = _words(
    "blurry blurred noise noisy static corrupted distorted blank pixelated obscured smudged"
)

STATES = re.compile(
    "|".join(
        (
            rf"(?<![{_LETTER}])(?:answer|final_answer|(?:correct|right|best|final|my|likely|closest)"
            r" (?:option|choice|match|guess|one)|conclusion|verdict|choice|antwort|respuesta|"
            r"resposta|réponse|risposta|ответ|antwoord|jawaban(?:nya)?)"
            r"(?: (?:correcta|correta|corretta|correcte|final|finale|here|"
            r"to (?:the|this|your) question))?"
            r"(?:[\"']? ?[:=]| -|\n| (?:is|would be|must be|should be|"
            r"ist|lautet|es|é|est|è|adalah)\b)",
            r"\bi(?: would|'d| will|'ll)? (?:choose|pick|select|go with|say|lean towards?)\b",
            "答案|正确选项|(?:故|应|我|所以|因此|^)选择?|正解|答え|回答[:は]|정답|답[은:]|उत्तर|الإجابة",
        )
    )
)
"""Comes before the answer."""
_IS = r"(?:is|are|seems|looks|ist|es|é|est|è)(?: \w{1,12}ly)?"
CONFIRMS = re.compile(
    rf"[)\"']{{0,2}}(?: ?(?:{_IS}|would be|[:(-]))? ?(?:the |la |die |a )?(?:most )?"
    r"(?:(?:correct[aeo]?|corret?t[ao]|richtige?|best)\b"
    r"|right(?: (?:one|choice|answer|option)|\W*$)|answer\b(?!:)|[✓✔✅]|是?正确|が正解)"
)
"""Follows the answer."""
REJECTS = re.compile(
    rf"[)\"']{{0,2}},? ?(?:(?:{_IS}|[:(-]) ?(?:also )?(?:wrong|incorrect[aeo]?|false|falsch|faux|"
    r"unlikely|ruled out|too|no)\b|(?:is not|isn't|are not|aren't) (?:correct|right|the|it|shown|"
    r"present|possible|there|in)\b|(?:does not|doesn't) (?:fit|match|apply)|can(?:not|'t) be|"
    r"can be (?:ruled out|eliminated|excluded)|would(?! be (?:the|my|correct))\b|[✗✘❌]|"
    r"是?错误|不对|不正确|では(?:ありません|な)|じゃな|[이가] 아[니닙]|"
    r"\+(?!\w)|[+×*=] ?[^\w\s]?[\d\0])"
)
"""Follows what is not the answer. The last form is a term of a sum."""
TICKS = re.compile(r"[:-] (?:yes|correct)\b|[✓✔✅]|(?:this|which) (?:is correct|matches|fits)")
RULES_OUT = _any(r"no|not|\w{1,8}n't|incorrect|wrong")
"""Each stands anywhere in an option's line, as a reply goes through them."""
DENIES = _any(
    r"not(?! only)|\w{1,8}n't|cannot|never|neither|nor|than|instead of|unlike|except|whether",
    "at (?:least|most)|wrong|incorrect|rules? out|ruled out|eliminate",
    f"{_DOUBTS}|(?:mistaken|confused|misread) (?:for|with|as)|anything but",
    "which (?:resembles|(?:looks|is) (?:a bit |a little |somewhat )?like)",
    "nicht|pas|não|не|no es|no son|non è|不是|没有|并非|而非|排除",
)
"""Holds to the end of its clause."""
DENIES_NEXT = _any(
    rf"{DENYING_NO}|without(?! doubt)|non|keine?[nmr]?|sin|sans|sem|нет",
    then=r"[ -](?:\w{1,15} )?$",
)
BOUNDS = re.compile(
    r"(?:\b(?:up to|over|under|above|below|(?<!best )before|after|prior to) |[<>≤≥] ?)$"
)
NEW_STATEMENT = _any("is|are|was|were")
OPINION = _any("think|believe|say|sure|whether|true|mean|wrong|incorrect|doubt(?:ful)?")
"""Carries a denial past the next verb: "I don't think it is"."""
SUPPOSES = _any(r"if(?! i (?:had|have|must|were))|unless|suppose|如果")

CONCLUDES = _any(
    "so|therefore|thus|hence|in (?:total|all|conclusion|summary|short)|altogether|overall",
    "a total of|means|makes|making|leaves|gives|所以|因此|总共|一共|したがって|따라서",
    "daher|donc|por lo tanto|portanto|quindi|insgesamt|en total|au total|итого|поэтому",
)
CORRECTS = _any(
    r"(?:^|(?<=[.!?,;\n-])) ?(?:but |no, |oh,? )?(?:actually|wait(?=[,.!:-]| no)|correction)",
    r"(?:on|upon|after) (?:a )?(?:closer|second|further)|looking (?:again|closer)|i mean|等等",
)
DELIBERATES = _any(
    r"wait|hmm+|okay|let me(?! know)|let's|let us|first guess|at first|initially|maybe|perhaps",
    "the user|step 1|i (?:need|will|should)|we need|alternatively|on the other hand|double-check",
    "等等|让我|嗯",
)
RESERVES = _any("but|however|although|though|or|actually|unless|但是?")
TENTATIVE = _any(
    "at first|initially|first (?:thought|guess|answer|glance)",
    "tempt(?:ing|ed)|plausible|was going to|might think|between(?= \0)",
)
GUESSES = _any(
    "but|however|likely|probably|maybe|perhaps|possibly|guess|think|suggests?|但是?|可能"
)
ONLY_SEEMS = re.compile(
    r"\b(?:(?:like|resembles) [^\0]{0,30}\0,? but (?:it|this|that|they)"
    r"|would [^\0]{0,30}\0 if)\b"
)
PERHAPS = _any("maybe|perhaps|possibly|(?:could|might) be")

_ASIDE = (
    "although|though|while|whereas|because|since|as(?= (?:the|it|there|indicated|shown|seen))|"
    "given|despite|according|based|judging|looking|to (?:find|answer|determine)|"
    "weil|porque|parce|perché"
)
_NEARBY = "next to|near|beside|behind|in front of|similar to|the size of|compared (?:to|with)"
SENTENCE_END = re.compile(
    r"(?<!:)\n|[。;]|[!?](?![!?])|(?<!\bno)(?<!\bmr)(?<!\bdr)(?<!\bst)(?<!\be\.g)(?<!\bi\.e)(?<!\brs)"
    r"\.[\"')]?(?=\s|$)|(?<=\bno)\.(?! ?[\d\0#:])"
)
CLAUSE_START = re.compile(
    rf"(?<=[,)—])|(?=\()|(?<= -)(?= )|(?=因为|但是)|(?<=\0 )(?=to \0)|"
    rf"(?<= )(?=(?:{_ASIDE}|{_NEARBY}|and|(?<!anything )but|so|"
    r"with|which|however|yet|sondern|aber|pero|sino|mais|mas|ma)\b)"
)
ASIDE = re.compile(rf" ?(?:\(|因为|which has\b|(?:{_ASIDE}|(?P<nearby>{_NEARBY}))\b)")

_OR = "or|oder|ou|o|или|或者?|还是|か|または|또는"
_SOFTLY = r"(?:(?:maybe|perhaps|possibly|else|even|an?|the|option|choice) ){0,3}"
EITHER = re.compile(rf"[)\"'.]{{0,2}},? ?\(?(?:{_OR}|/) ?{_SOFTLY}[(\"']?")
"""Stands between two answers of which the reply takes neither."""
BOTH = re.compile(
    rf"[)\"']?(?:,|,? (?:and|und|et|y|e|to|и|maybe|perhaps|possibly)|和|と)? ?{_SOFTLY}[(\"']?"
)
OR_AFTER = re.compile(rf"\"?,? ?\(?(?:(?<= )(?:or|oder|ou|или) (?!so\b)|或|还是|/ ?[{_LETTER}])")
OR_BEFORE = re.compile(rf"(?:\b(?:or|oder|ou|или) {_SOFTLY}\"?|或者?|还是|[{_LETTER}] ?/ ?)$")

YES = "yes|yeah|yep|true|oui|sí|sì|sim|ja|да|是的|是|对|有|はい|네|예"
NO = "no|nope|false|non|nein|não|нет|不是|不|否|没有|いいえ|아니요|아니오"
SHORT_REPLY = re.compile(
    r"(?:(?:it|there|he|she|they) (?:is|are|was|were|does|do|has|have|can)(?: not|n't)?"
    r"(?: one| any)?"
    r"|(?:it|i)(?: do not| does not| don't| doesn't)? (?:think|believe|appears?|seems?|looks?)"
    r" (?:so|not|like it)|(?:absolutely|definitely|probably|most likely|indeed)(?: not)?"
    r"|not (?:at all|really))(?:[,.!]|$)"
)
"""Yes, or no if it holds a denial."""
COLOURS = _words(
    "red orange yellow green blue purple pink brown black white grey gray beige tan gold silver "
    "turquoise teal maroon violet cyan magenta"
)
OPPOSITES = (
    "left right|top bottom|up down|open closed|inside outside|indoors outdoors|day night|"
    "male female|man woman|boy girl|north south|east west|full empty"
)

VERBS = _words(
    "is are was were be s re am appears appear seems seem looks look says say reads read called "
    "named comes amounts equals contains holds"
)
PICTURES = _words("image picture photo photograph scene")
GRAMMAR = (VERBS | PICTURES) | _words(
    "a an the this that these those there here it its he she they them his her their i we you do "
    "does did has have had can could will would should might may must d ll m t of in any some "
    "shown visible seen see present"
)
"""Words that a question and its answer need not share."""
FILLER = (GRAMMAR | DAMAGE) | _words(
    "what which who whom whose where when why how many much kind type sort on at to for from by "
    "as with and or but so therefore thus hence however actually like about around approximately "
    "roughly exactly only just most likely probably clearly definitely maybe perhaps possibly "
    "think believe guess sure certainly course okay ok well me my let shows show showing depicts "
    "depicted displayed written printed listed stated indicated provided answer question option "
    "choice final grand correct right best makes making leaves gives count altogether overall "
    "closer inspection upon look again please thanks very quite too extremely heavily mostly "
    "entirely completely almost random great good interesting hello "
    "afraid guessing given information now currently really amount value"
)
"""Words that give no answer by themselves."""
