"""The vocabulary of claims: who they can be about, the verbs that state them, and what has a value."""

from harness.memory.extractive.length import HAN

# Names. A Chinese noun is told from a phrase by having no function word in it.
NAME = r"(?-i:[A-Z][\w&+#-]*+(?:\.\w++)*+(?: (?:of |& )?(?!I\b)[A-Z\d][\w&+#-]*+(?:\.\w++)*+){0,3})"
NOUN_ZH = r"(?:(?![我你您他她它其该过的了是在和也都就还很太吗呢吧把被给让这那有不没要想说请帮又再个])[\w .-])"
SURNAME = "[王李张刘陈杨赵黄吴周徐孙朱胡郭何林罗郑冯邓]"
PERSON = rf"{NAME}|[小老阿][{HAN}]|(?!周[末一二三四五六日]){SURNAME}[{HAN}]{{1,2}}"
ONLY_KIN = "wife|husband|partner|mother|mom|father|dad|boss|manager|老婆|老公|妻子|丈夫|妈妈?|爸爸?|老板|上司"
KIN = (
    f"{ONLY_KIN}|son|daughter|sister|brother|friend|colleague"
    f"|dog|cat|儿子|女儿|表?[哥姐弟妹]{{1,2}}|朋友|同事"
)
TOOLS = (
    r"(?<![a-z])(?:docker|git|npm|pnpm|yarn|pip|uv|conda|pytest|mypy|ruff|cargo|gradle|maven|kubectl|k8s"
    r"|kubernetes|terraform|ssh|sudo|bash|zsh|nginx|redis|kafka|postgres(?:ql)?|mysql|sqlite|mongodb|python"
    r"|node|java|rust|typescript|react|vim|vs ?code|linux|ubuntu|windows|mac(?:os)?|aws|azure|gcp|ci|vpn)"
    r"(?![a-z])"
)
# What one can join, move to or work "in" that is no employer and no home.
ELSEWHERE = (
    rf"(?i){TOOLS}|\b(?:club|gym|fitness|society|church|twitter|instagram|tiktok|reddit|discord|zoom|step"
    r"|chapter|plan)\b|[群会队组部楼室厅房店边面上]$|(?<!阿)里$|^家$"
    r"|^[找写做想等忙为给和跟]|努力|认真|准备|安排|整理|怎么|远程|加班|[天午晚末]$"
    r"|^(?:home|night|work|school|times|fear|peace)$"
)
OCCUPATION = r"(?:[\w-]+ ){0,2}(?:\w+(?:er|ist|or|ian)|student|nurse)"
CITY_ZH = "北京|上海|[广杭苏郑福]州|深圳|南京|成都|重庆|武汉|西安|天津|长沙|青岛|厦门|香港|..[市省区县]"

SOLE, MANY, ENDS = "sole", "many", "ends"
# Relation, force, English, Chinese. "_" stands for the object, and "@" for an object that must be a name.
VERBS = (
    ("works in", SOLE, "", f"在(.{{0,3}}(?:{CITY_ZH}))(?:工作|上班)"),
    ("works at", SOLE, "work(?:s|ing)? at _|(?:work(?:s|ing)? for|employed (?:at|by)) @", "在_(?:工作|上班)"),
    ("works at", SOLE, r"work(?:s|ing)? as an? [\w -]{2,30} at @", "(?:就职|任职)于_"),
    ("works at", SOLE, r"an? (?:\w+ )?(?:engineer|developer|manager) at @", "入职了?_"),
    ("works at", SOLE, "(?:started(?: working)?|(?:got|took) a(?: new)? job) at @", "跳槽[到去]了?_"),
    ("works at", SOLE, "(?:joined|(?:switched|changed) jobs to) @", "加入了(.{1,12}公司)"),
    ("works at", MANY, "worked (?:at|for) @", ""),
    ("works at", ENDS, "(?:left|quit|resigned from) @", "从_[离辞]职"),
    ("works as", SOLE, "work(?:s|ing)? as _", ""),
    ("lives in", SOLE, "(?:lives?|living) in _|(?:based in|(?:moved|relocated)(?: back)? to) @", "居?住在_"),
    ("lives in", SOLE, r"moved from [\w ]{2,30} to @", "(?:从.{2,8})?搬家?[到去回]了?_"),
    ("lives in", MANY, "lived in @", ""),
    ("comes from", MANY, "(?:comes? |originally )?from @", "来自_"),
    ("name", SOLE, "(?<=is )(?:called|named) @", f"叫({PERSON})"),
    ("age", SOLE, r"(\d\d?) years old.*", r"今年(\d\d?)岁"),
    ("allergic to", MANY, "allergic to _", "对_过敏"),
    ("leads", MANY, "(?:leads?|leading|heads|manages?) @", "(?:带领|主管)_"),
    ("leads", MANY, "(?:in charge of|responsible for) @", "负责(?!任)_"),
    ("works on", MANY, "(?:works? on|maintains?) @", "维护_"),
    ("reports to", SOLE, "reports? to @", "向_汇报"),
    ("runs on", SOLE, "(?:runs?|running) on @", "(?:跑|运行)在_上?"),
    ("hosted on", SOLE, "(?:hosted|deployed) (?:on|to) @", "部署在_上?"),
    ("depends on", MANY, "depends? on @", "依赖于?@"),
    ("uses", MANY, "(?:uses?|using|built (?:on|with)|written in) @", "(?:使用|用的是|基于|用)@"),
    ("likes", MANY, "(?:likes?|loves?|enjoys?|prefers?) _", "(?:喜欢|偏好|爱(?=[吃喝]))[吃喝]?_"),
    ("likes", ENDS, "(?:(?:gave|given) up|hates?|dislikes?|can't stand) _", "(?:讨厌|戒掉?了)[吃喝]?_"),
    ("is", MANY, f"(an? {OCCUPATION})(?: (?:at|in) .*)?", "是一[名位]_"),
)
OF_THINGS = ("runs on", "hosted on", "depends on", "uses")  # their subject need not be a name
# Words between a subject and its verb, and those of them that deny it.
DENIAL = r"no longer|not|do(?:es)?n't|isn't|stopped|used to|不再?"
AUXILIARY = (
    rf"(?:'m|'ve|'s| (?:{DENIAL}|am|is|are|do|does|have|has|been|now|currently|also|still|just|recently"
    r"|really|actually|finally)\b)*+"
)
AUXILIARY_ZH = (
    rf"(?:{DENIAL}|现在|目前|已经|最近|上个?[周月]|今年(?!\d)|一直|平时|主要|比较|特别|刚刚?|[也还很最太])*"
)

# "The KEY is VALUE", and its like.
KEY = r"(?:(?P<owner>the|our|my|an?) )?(?P<key>[\w'-]++(?: [\w'#-]++){0,4}?)"
KEY_ZH = rf"(?:(?P<owner>我们|咱们|我)的?)?(?P<key>(?:最喜欢的)?{NOUN_ZH}{{2,16}}?(?:的{NOUN_ZH}{{2,8}}?)?)"
VALUE = "(?P<value>.+)"
WE = r"(?:let's|(?:we|i)(?:'ve|'ll| have| will| just| decided to| agreed to)*)"
SET = r"(?:changed?|set|moved?|switch(?:ed)?|updated?|bumped|raised|lowered|increased|reduced|extended)"
CHOOSE = "(?:use|go with|went with|settled? on|chose)"
SET_ZH = "(?:已经|现在|就)?(?:从.{1,20})?(?:[定改换设][为成到用]|就[定用]|用(?= ?/))了?"
# The ways to give an attribute its value, and whether they say outright that it is set or changed.
SETTINGS = (
    (rf"(?i){WE} {SET} {KEY}(?: from \S+)? to {VALUE}", True),
    (rf"(?i)(?:{WE} )?{CHOOSE} {VALUE} (?:as|for) {KEY}(?: from now on)?", True),
    (rf"(?i){KEY} (?:is |was |has |has been )?{SET}(?: from \S+)? to {VALUE}", True),
    (rf"(?i){KEY} (?:is|will be) (?:now |still |currently |on |called )?{VALUE}", False),
    (rf"(?i){WE} (?:agreed (?:on|to)|settled on|get|got) {KEY} of (?=\W?\d){VALUE}", False),
)
SETTINGS_ZH = (
    (f"(?:[我咱]们?把|把)?{KEY_ZH}{SET_ZH}{VALUE}", True),
    (f"(?:[我咱]们)?就?使?用{VALUE}[作做]为?{KEY_ZH}", True),
    (f"{KEY_ZH}(?:现在|还)?[是为]在?{VALUE}", False),
    (rf"(?:同意|已经?|给[我你您])*{KEY_ZH}(?P<value>\d[\d.]* ?[元块]钱?)", False),
    (rf"{KEY_ZH}(?<=号)[：: ]*(?P<value>[A-Za-z]*\d{{4,}})", False),
)
# Where those wordings set nothing: a tool chosen for a job, a plural, somebody who moves house.
NO_SETTING = (
    rf"\b{CHOOSE} .* for (?!the \w+[^s]$)|\b(?:{KIN})\b|^(?!We|I |Let)[A-Z]\w+ \w+ to "
    r"|^把"  # asks for one edit
)
# A value shows that it is one, and no remark such as "wrong", by a digit, a capital or a sign.
LITERAL = rf"{NAME}|(?=\S*[\d/@_])\S++(?: \S+){{0,2}}|[a-z]+\.[a-z.]+|main|master|debug|info|true|false"
IN_WORDS = "^favou?rite |^最喜欢的|(?:名字|职[业位]|老家|家乡|地址|生日)$"  # these need no such sign
# Things that have one value at a time, by their last word.
ATTRIBUTE = (
    r"(?i)(?:\b(?:name|number|id|birthday|address|e-?mail|phone|time ?zone|deadline|date|budget|salary|rent"
    r"|prefix|port|version|url|endpoint|host|domain|path|directory|branch|region|database|timeout|ttl|limit"
    r"|level|size|length|username|language|editor|title|age)"
    r"|前缀|端口|版本|地址|域名|路径|目录|分支|数据库|超时|时间|日期|上限|长度|级别|时区|预算|房租|工资"
    r"|[单编账机证型本口]号|号码|邮箱|电话|生日|名字|职[业位]|老家|家乡)$|^favou?rite |^最喜欢的"
)
AMOUNT = r"(?i)(?:\b(?:refund|fee|deposit|discount|compensation)|[费款]|金额|押金|补偿|赔偿)$"
# With nothing to say whose, two values of one of these may well belong to two things.
VAGUE = (
    r"(?i)(?:\w+'s )?(?:name|number|id|date|title|size|length|level"
    r"|limit|path|age|address|url|时间|日期|地址)"
)
# Things that matter only to the conversation at hand, or no longer.
PASSING = (
    r"(?i)\b(?:answer|result|output|input|error|problem|issue|question|point|reason|one|thing|first|second"
    r"|last|next|other|only|same|following|old|previous|original|example|topic|part)\b"
    r"|答案|结果|问题|原[因来]|之前|以前|[今昨明]天|^[一旧]"
)
SAME_ATTRIBUTE = {
    "name": "名字|姓名|full name",
    "birthday": "生日|出生日期|date of birth|birth date",
    "email": "(?:电子)?邮箱(?:地址)?|e-?mail(?: address)?",
    "phone number": "(?:联系)?(?:电话|手机)(?:号码?)?|(?:phone|mobile|cell)(?: number)?",
    "order number": "订单编?号|order id",
    "address": "[地住]址|home address",
    "time zone": "时区|timezone",
    "budget": "预算",
    "works as": "职[业位]|job title",
    "hometown": "老家|家乡",
}
