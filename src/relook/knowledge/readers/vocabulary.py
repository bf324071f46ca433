"""The usual English and Chinese headings, and what a column under each of them holds."""

import re
from functools import lru_cache

from relook.knowledge.terms import fold


def _words(text: str) -> list[str]:
    return [word.replace("_", " ") for word in text.split()]


# Where a header has two headings of one kind, the earlier one here wins.
NAMES = _words("""
    subject 实体 name title entity 名称 item_label names entities entity_name canonical_name
    preferred_name official_name standard_name full_name display_name pref_label preferred_label
    preferred_term canonical term terms keyword keywords 实体名称 实体名 标准名称 标准名 规范名称
    名字 姓名 中文名称 词条 术语 关键词 标准词 标题 名稱
""")
# These head the names only where nothing else does: beside a name, `text` describes it.
LAST_NAMES = _words("text word phrase mention surface_form label value item 词 词语 词汇 中文名")
SUBJECTS = [*NAMES, *_words("entity1 实体1 head head_entity 主语 头实体 主体 s source from start")]
PREDICATES = _words("""
    predicate 属性 relation property attribute 关系 谓语 p relationship relation_type rel edge
    edge_type 关系类型
""")
OBJECTS = _words("""
    object 值 value entity2 实体2 tail tail_entity target 属性值 宾语 尾实体 客体 o to end
""")
_ROLES = {
    "name": NAMES,
    "id": _words("id identifier entity_id kb_id qid uid uuid guid cui uri 编号 编码 标识 唯一标识"),
    "row number": _words("# no nr row row_number index unnamed:_0 序号 行号 序號"),
    "type": _words("""
        type types label labels category categories tag tags class kind semantic_type 类型 标签
        类别 分类 种类 品类 类目 類型 類別
    """),
    "alias": _words("""
        alias aliases synonym synonyms aka a.k.a also_known_as other_name other_names alt_name
        alt_names alternate_name alternate_names alternatenames alternative_name alternative_names
        alternatives alt_label alt_labels variant variants abbreviation abbreviations abbr acronym
        acronyms short_name nickname nicknames former_name former_names 别名 别称 又名 简称 全称
        同义词 近义词 缩写 俗称 曾用名 其他名称 別名 同義詞
    """),
    "description": _words("description text definition summary 描述 简介 定义"),
}
_ROLE_OF = {heading: role for role, headings in _ROLES.items() for heading in headings}
# What lists are usually of. Such a word shows that a row is a header, and alone heads a list.
_KINDS = set(
    _words("""
    actor album amenity artist author book brand business chain chemical city company concept
    country cuisine customer director disease dish drug entity event film food gene genre hospital
    hotel ingredient item loc location manufacturer medicine movie org organisation organization
    people per person place player product protein region restaurant school song species state store
    supplier symptom team university vendor 实体 人物 人名 地点 地名 机构 组织 公司 企业 品牌 产品
    商品 城市 国家 省份 疾病 药品 药物 症状 菜系 菜品 菜名 餐厅 连锁店 学校 医院 电影 歌曲 客户
    供应商
    """)
)
# `Owner name` and `Parent id` are of something other than the row's own entry.
_OTHERS = set(
    _words("""
    category contact file first given group last manager middle owner parent type user 负责人
    联系人 上级 父级 类别 分类 类型
    """)
)
_COMPOUND = re.compile(
    r"(\w+(?: \w+)?) (name|id|code|type|category|aliases|synonyms|alt label|description)s?(?: \d)?"
    r"|(\w+?) ?(名称|名|编号|编码|代码|(?<![a-z])id|类型|类别|分类|别名|简称)"
)
_ENDINGS = {"名": "name", "code": "id", "代码": "id"}


@lru_cache(maxsize=4096)
def plain(heading: str) -> str:
    """`companyName`, `COMPANY_NAME*` and `Company name (required)` are all `company name`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", heading)
    return fold(re.sub(r"(?<=.)\(.*\)", "", fold(spaced))).strip("*:. ")


def role(heading: str) -> str | None:
    """name, id, row number, type, alias or description, for a heading that leaves no doubt."""
    words = plain(heading)
    if found := _ROLE_OF.get(words):
        return found
    if _ROLE_OF.get(words.rstrip("0123456789 ")) == "alias":
        return "alias"
    owner, ending = compound(heading)
    return ending if is_kind(owner) and ending != "id" else None


def compound(heading: str) -> tuple[str, str | None]:
    """`Vessel name` as (`vessel`, `name`): whose it is, and the role of its last word."""
    match = _COMPOUND.fullmatch(plain(heading))
    if not match or (match[1] or match[3]) in _OTHERS:
        return "", None
    ending = match[2] or match[4]
    return match[1] or match[3], _ENDINGS.get(ending) or _ROLE_OF[ending]


def is_kind(heading: str) -> bool:
    words = plain(heading)
    singulars = (words.removesuffix("s"), words.removesuffix("es"), re.sub("ies$", "y", words))
    return not _KINDS.isdisjoint([words, *singulars])


def is_known(heading: str) -> bool:
    last_resort = plain(heading) in (*LAST_NAMES, "code", "key", "sku", "代码")
    return bool(role(heading) or is_kind(heading) or compound(heading)[1] == "id" or last_resort)


def first_of(known: list[str], headings: list[str]) -> int | None:
    words = list(map(plain, headings))
    return next((words.index(word) for word in known if word in words), None)


def name_column(headings: list[str]) -> int | None:
    words = list(map(plain, headings))
    roles = list(map(role, headings))
    # A Wikidata query gives `port` and `portLabel`.
    labelled = [
        n for n, word in enumerate(words) if word.removesuffix(" label") in {*words} - {word}
    ]
    compounds = [
        n
        for n, heading in enumerate(headings)
        if compound(heading)[1] == "name" and roles[n] != "alias"
    ]
    unknown = [n for n, found in enumerate(roles) if found is None]
    last = first_of(LAST_NAMES, headings)
    if last is not None and roles[last] and unknown and unknown[0] < last:
        last = None  # In `Drug,Label`, the label is a type.
    found = [first_of(NAMES, headings), *labelled, *compounds, last]
    return next((column for column in found if column is not None), None)


def triple_columns(headings: list[str]) -> tuple[int, int, int] | None:
    subject, predicate, value = (first_of(k, headings) for k in (SUBJECTS, PREDICATES, OBJECTS))
    if subject is None or value is None:
        return None
    is_edge = plain(headings[subject]) not in NAMES and first_of(NAMES, headings) is None
    if predicate is None and is_edge:
        predicate = first_of(["type", "label", "类型"], headings)
    return None if predicate is None else (subject, predicate, value)
