"""What a campaign remembers of a job that it has submitted. It is kept in the job's folder, as MongoDB may lose it."""

import getpass
import hashlib
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from catsieve.files import write_whole

SUBMISSION = "ticket.json"
TOKEN = "campaign.id"


@dataclass(frozen=True)
class Submission:
    campaign_id: str
    queue_id: str = ""
    """Set once catsieve has seen the queue take the job."""
    missing_because: str = ""
    missing_since_s: float = 0.0
    """Since when the job has seemed gone, so that `run --once` can be patient too."""
    user: str = field(default_factory=getpass.getuser)
    """Who submitted it. A colleague who carries the campaign on does not find it among their own jobs."""


_SUBMISSION = TypeAdapter(Submission)


def read_submission(folder: Path) -> Submission | None:
    """None also for a damaged record: the queue and the LaunchPad know the job by its name."""
    with suppress(FileNotFoundError, ValidationError):
        return _SUBMISSION.validate_json((folder / SUBMISSION).read_bytes())
    return None


def write_submission(folder: Path, submission: Submission) -> None:
    write_whole(folder / SUBMISSION, _SUBMISSION.dump_json(submission))


def campaign_id(folder: Path) -> str:
    """A random token joined to the folder's inode, which a renamed folder keeps and a copy does not."""
    if not (folder / TOKEN).exists():
        write_whole(folder / TOKEN, uuid.uuid4().hex)
    return hashlib.sha256(f"{(folder / TOKEN).read_text()} {folder.stat().st_ino}".encode()).hexdigest()[:12]


def job_name(campaign_id: str, attempt_id: str) -> str:
    """The name by which the queue knows a job. PBS lists ten characters, and wants a letter first."""
    return "cs" + hashlib.sha256(f"{campaign_id} {attempt_id}".encode()).hexdigest()[:8]
