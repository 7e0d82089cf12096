from tests.support.lab import sandbox


def test_a_report_from_inside_does_not_take_the_sandbox_for_the_users_own_rights(lab):
    lab.put("notes/todo.txt", "")
    steps = ["touch ~/notes/new.txt", "mkdir -p /opt/tool/data", "observer report -v"]
    *_, inside = lab.run(steps, sandbox(), after="observer report -v")
    outside = lab.read("after-out.txt")
    assert "observer fix ~/notes" in inside["text"] and "observer fix ~/notes" in outside
    assert "you cannot write /opt/tool" in outside
