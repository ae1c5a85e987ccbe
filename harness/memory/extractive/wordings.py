"""The vocabulary of claims: who they can be about, the verbs that state them, and what has a value."""

from harness.memory.extractive.length import HAN

# Names. A Chinese noun is told from a phrase by having no function word in it.
NAME = r"(?-i:[A-Z][\w&+#-]*+(?:\.\w++)*+(?: (?:of |& )?(?!I\b)[A-Z\d][\w&+#-]*+(?:\.\w++)*+){0,3})"
NOUN_ZH = r"(?:(?![我你您他她它的了是在和也都就还很太吗呢吧把被给让这那有不没要想说请帮又再个])[\w .-])"
PERSON_ZH = (
    rf"[小老阿][{HAN}]|[王李张刘陈杨赵黄吴周徐孙朱胡郭何林罗郑冯邓][{HAN}]{{1,2}}?(?<!周[末一二三四五六日])"
)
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
    r"|chapter|plan)\b|[群会队组部楼室厅房店里边面上]$|^家$|努力|认真|找|远程|加班|酒店"
)
CITY_ZH = (
    "北京|上海|[广杭苏郑福兰]州|深圳|[南]京|成都|重庆|武汉|西安|天津|长沙|青岛|厦门|香港"
    f"|[{HAN}]{{2,4}}[市省区县]"
)

SOLE, MANY, ENDS = "sole", "many", "ends"
# Relation, force, English, Chinese. "_" stands for the object, and "@" for an object that must be a name.
VERBS = (
    ("works in", SOLE, "", f"在((?:{CITY_ZH}){{1,2}})(?:工作|上班)"),
    ("works at", SOLE, "work(?:s|ing)? at _|(?:work(?:s|ing)? for|employed (?:at|by)) @", "在_(?:工作|上班)"),
    ("works at", SOLE, r"work(?:s|ing)? as an? [\w -]{2,30} at @", "(?:就职|任职)于_"),
    (
        "works at",
        SOLE,
        "joined @|(?:started|got|took) (?:working|a (?:new )?job) at @",
        "跳槽[到去]了?_|入职了?_",
    ),
    ("works at", SOLE, "(?:switched|changed) jobs to @", "加入了(.{1,12}公司)"),
    ("works at", MANY, "worked (?:at|for) @", ""),
    ("works at", ENDS, "(?:left|quit|resigned from) @", "从_[离辞]职"),
    ("works as", SOLE, "work(?:s|ing)? as _", ""),
    ("lives in", SOLE, "(?:lives?|living) in _|(?:based in|(?:moved|relocated)(?: back)? to) @", "居?住在_"),
    ("lives in", SOLE, r"moved from [\w ]{2,30} to @", "(?:从.{2,8})?搬家?[到去回]了?_"),
    ("lives in", MANY, "lived in @", ""),
    ("comes from", MANY, "(?:comes? |originally )?from @", "来自_"),
    ("name", SOLE, "", "叫(?![了你他她车外])(.{2,4}|[A-Za-z ]+)"),
    ("age", SOLE, r"(\d\d?) years old.*", r"今年(\d\d?)岁"),
    ("allergic to", MANY, "allergic to _", "对_过敏"),
    (
        "leads",
        MANY,
        "(?:leads?|leading|heads|manages?|in charge of|responsible for) @",
        "(?:负责|带领|主管)_",
    ),
    ("works on", MANY, "(?:works? on|maintains?) @", "维护_"),
    ("reports to", SOLE, "reports? to @", "向_汇报"),
    ("runs on", SOLE, "(?:runs?|running) on @", "(?:跑|运行)在_上?"),
    ("hosted on", SOLE, "(?:hosted|deployed) (?:on|to) @", "部署在_上?"),
    ("depends on", MANY, "depends? on @", "依赖于?@"),
    ("uses", MANY, "(?:uses?|using|built (?:on|with)|written in) @", "(?:使用|用的是|基于|用)@"),
    ("likes", MANY, "(?:likes?|loves?|enjoys?|prefers?) _", "(?:喜欢|偏好|爱(?=[吃喝]))[吃喝]?_"),
    ("likes", ENDS, "(?:(?:gave|given) up|hates?|dislikes?|can't stand) _", "(?:讨厌|戒掉?了)[吃喝]?_"),
    (
        "is",
        MANY,
        r"(an? (?:[\w-]+ ){0,2}(?:\w+(?:er|ist|or|ian)|student|nurse))(?: (?:at|in) .*)?",
        "是一[名位]_",
    ),
)
# Words between a subject and its verb, and those of them that deny it.
DENIAL = r"no longer|not|do(?:es)?n't|isn't|stopped|used to|不再?"
AUXILIARY = (
    rf"(?:'m|'ve|'s| (?:{DENIAL}|am|is|are|do|does|have|has|been|now|currently|also|still|just|recently"
    r"|really|actually|finally)\b)*+"
)
AUXILIARY_ZH = (
    rf"(?:{DENIAL}|现在|目前|已经|最近|上个?[周月]|今年(?!\d)|一直|平时|主要|比较|特别|刚刚?|[也还很最太])*"
)

# Things that have one value at a time, by their last word.
ATTRIBUTE = (
    r"(?i)(?:\b(?:name|number|id|birthday|address|e-?mail|phone|time ?zone|deadline|date|budget|salary|rent"
    r"|prefix|port|version|url|endpoint|host|domain|path|directory|branch|region|database|timeout|ttl|limit"
    r"|level|size|length|username|language|editor|title|age)"
    r"|前缀|端口|版本|地址|域名|路径|目录|分支|数据库|超时|时间|日期|上限|长度|级别|时区|预算|房租|工资"
    r"|[单编账机证型本口]号|号码|邮箱|电话|生日|名字|职[业位]|老家|家乡)$|^favou?rite |^最喜欢的"
)
AMOUNT = r"(?i)(?:\b(?:refund|fee|deposit|discount|compensation)|[费款]|金额|押金|补偿|赔偿)$"
# Things of which each conversation has its own, so that two values of one say nothing about each other.
PASSING = (
    r"(?i)\b(?:answer|result|output|input|error|problem|issue|question|point|reason|one|thing|first|second"
    r"|last|next|other|only|same|following|old|previous|original|example|topic)\b"
    r"|答案|结果|问题|原[因来]|之前|以前|[今昨明]天|^[一旧]"
)
SAME_ATTRIBUTE = {
    "name": "名字|姓名|full name",
    "birthday": "生日|出生日期|date of birth|birth date",
    "email": "(?:电子)?邮箱(?:地址)?|e-?mail(?: address)?",
    "phone number": "(?:电话|手机)(?:号码?)?|(?:phone|mobile|cell)(?: number)?",
    "order number": "订单编?号|order id",
    "address": "[地住]址|home address",
    "time zone": "时区|timezone",
    "budget": "预算",
    "works as": "职[业位]|job title",
    "hometown": "老家|家乡",
}
