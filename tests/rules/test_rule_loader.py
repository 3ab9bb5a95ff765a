import shutil
from pathlib import Path

import pytest
import toy

from ske import SkeError, load_rules, resources


def write_rule(content, encoding="utf-8"):
    Path("rules").mkdir()
    Path("rules/mine.toml").write_bytes(content.replace("\n", "\r\n").encode(encoding))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_project_rules_take_precedence(ske, encoding):
    write_rule('[[rule]]\nname = "引号"\nkind = "enclose"\nmarks = "“”"\n', encoding)
    file = toy.write(Path("in.json"), [toy.sentence("“青瓷记”林舟", ("青瓷", "作者", "林舟"))])
    result = ske("rules", "apply", file)
    assert '"subject":"青瓷记"' in result.stdout
    assert '"rule":"引号"' in result.stdout
    assert "rules: rules" in result.stderr


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('kind = "enclose"\nmarcs = "()"', r"mine.toml:8: .*did you mean 'marks'"),
        ('kind = "enclosed"', r"mine.toml:7: .*did you mean 'enclose'"),
        ('kind = "enclose"\nroles = ["subjet"]', r"mine.toml:8: .*did you mean 'subject'"),
        ('kind = "ENCLOSE"', r"mine.toml:7: .*did you mean 'enclose'"),
        ("kind = enclose", r"mine.toml:7: not TOML"),
    ],
    ids=["unknown-key", "unknown-kind", "unknown-role", "upper-case-kind", "invalid-toml"],
)
def test_rule_error_reports_line_number(lines, message):
    write_rule(f'[[rule]]\nname = "a"\nkind = "deduplicate"\n\n[[rule]]\nname = "b"\n{lines}\n')
    with pytest.raises(SkeError, match=message):
        load_rules()


def test_removed_default_file_loads_and_is_deleted_on_save():
    shutil.copytree(toy.FORMAT_1 / "rules", "model/rules")
    defaults = load_rules(resources.RULES_DIRECTORY)
    assert Path("model/rules/30-spouses.toml").exists()
    assert load_rules("model/rules").rules == defaults.rules
    defaults.save(Path("model"))
    assert not Path("model/rules/30-spouses.toml").exists()


def test_edited_copy_of_removed_default_file_is_kept():
    shutil.copytree(toy.FORMAT_1 / "rules", "model/rules")
    path = Path("model/rules/30-spouses.toml")
    with path.open("a", encoding="utf-8") as file:
        file.write('[[rule]]\nname = "custom"\nkind = "split"\n')
    load_rules(resources.RULES_DIRECTORY).save(Path("model"))
    assert "custom" in [rule.name for rule in load_rules("model/rules").rules]
