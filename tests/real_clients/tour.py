"""Takes an issue to a merge. The arguments are GitLab's address and the reviewer's token."""

import os
import sys
import time

import gitlab

url, reviewer_token = sys.argv[1:]
alice = gitlab.Gitlab(url, private_token=os.environ["GITLAB_TOKEN"])
alice.auth()
assert alice.user.username == "alice"
project = alice.projects.get("cellar/pricing")
as_bob = gitlab.Gitlab(url, oauth_token=reviewer_token).projects.get(project.id)


def refusal(call):
    try:
        call()
    except gitlab.GitlabError as error:
        return error.response_code


(bot,) = alice.users.list(username="pinard")
issue = project.issues.create({"title": "Notes", "labels": ["docs", "easy"], "assignee_ids": [bot.id]})
assert (issue.labels, issue.assignee["username"]) == (["docs", "easy"], "pinard")
issue.labels = ["docs"]
issue.save()
assert [found.iid for found in project.issues.list(labels=["docs"], assignee_id=bot.id, iids=[1, 2])] == [1]
assert [event.action for event in issue.resourcelabelevents.list(get_all=True)] == ["add", "add", "remove"]
assert refusal(lambda: project.issues.get(2)) == 404

written = [issue.notes.create({"body": f"Note {number}"}).body for number in range(5)]
notes = issue.notes.list(iterator=True, sort="asc")
assert (notes.total, notes.total_pages) == (6, 3)
assert [note.body for note in notes if not note.system] == written

wish = {"source_branch": "notes", "target_branch": "main", "title": "Add notes", "description": "Closes #1"}
mr = project.mergerequests.create(wish)
assert refusal(lambda: project.mergerequests.create(wish)) == 409
while mr.detailed_merge_status != "mergeable" or not mr.head_pipeline:
    time.sleep(0.02)
    mr = project.mergerequests.get(mr.iid)
assert mr.sha == project.branches.get("notes").commit["id"]
assert project.files.raw("NOTES.md", ref="notes") == b"Notes\n"

(pipeline,) = project.pipelines.list(sha=mr.sha, ref="notes")
assert (pipeline.id, pipeline.status) == (mr.head_pipeline["id"], "success")
assert [listed.id for listed in mr.pipelines.list()] == [pipeline.id]
traces = [project.jobs.get(job.id, lazy=True).trace() for job in pipeline.jobs.list(get_all=True)]
assert any(b"sh test.sh" in trace for trace in traces)

review = as_bob.mergerequests.get(mr.iid)
position = {**mr.diff_refs, "position_type": "text", "new_path": "NOTES.md", "new_line": 1}
thread = mr.discussions.get(review.discussions.create({"body": "Only that?", "position": position}).id)
thread.notes.create({"body": "For now."})
thread.resolved = True
thread.save()
notes = mr.discussions.get(thread.id).attributes["notes"]
assert [(note["author"]["username"], note["resolved"]) for note in notes] == [("bob", True), ("alice", True)]

review.approve(sha=mr.sha)
assert [approval["user"]["username"] for approval in mr.approvals.get().approved_by] == ["bob"]
assert refusal(lambda: mr.merge(sha="0" * 40)) == 409
assert mr.merge(sha=mr.sha, should_remove_source_branch=True)["state"] == "merged"
