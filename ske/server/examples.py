"""The example text of the page. It is written here, so that serving a model exposes no data."""

from collections.abc import Collection

MAX_EXAMPLE_SENTENCES = 4
# Each sentence with the predicates that it states, as the public data sets name them.
PREDICATES_BY_SENTENCE = {
    "《白鹭洲》是沈知秋写的小说，由东篱出版社出版。": {"作者", "出版社"},
    "沈知秋1971年5月3日出生于苏州，毕业于南京大学。": {"出生日期", "出生地", "毕业院校"},
    "电影《渡口》由陆鸣导演，沈知秋和叶青主演。": {"导演", "主演"},
    "歌曲《晚潮》由沈知秋作词，叶青演唱。": {"作词", "歌手"},
    "陆鸣的妻子是叶青。": {"妻子", "丈夫", "配偶"},
    "东篱科技由陆鸣创办，总部位于杭州。": {"创始人", "总部地点"},
    "支气管哮喘的症状有喘息和咳嗽，可用布地奈德治疗。": {"临床表现", "药物治疗", "症状"},
    "Nora Quill was born in Chicago .": {"/people/person/place_of_birth", "birthPlace"},
}


def build_example_text(predicates: Collection[str]) -> str:
    """Join sentences that state any of `predicates`, or the first ones if there are none."""
    sentences = [
        sentence
        for sentence, stated_predicates in PREDICATES_BY_SENTENCE.items()
        if not stated_predicates.isdisjoint(predicates)
    ]
    return "\n".join((sentences or list(PREDICATES_BY_SENTENCE))[:MAX_EXAMPLE_SENTENCES])
