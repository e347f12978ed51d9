#!/usr/bin/env python3
"""Scatters lines of one kind through a made-up log: does `run --whole` list them all, and no others?"""

import argparse
import json
import random
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

NAMES = ("alice", "bruno", "chen", "dara", "emil", "farah", "goran", "hana", "ivan", "jules", "kofi", "lena")
THINGS = ("orders", "users", "search", "cart", "invoices", "reports", "images", "stock")
REPLY_TOKENS = 80  # for each case, so that a reply that runs away is ended


@dataclass(frozen=True)
class Kind:
    """Every line has a `{key}` of its own, by which it is known in a reply."""

    stamp: str
    question: str
    count_question: str
    cases: tuple[str, ...]
    others: tuple[str, ...]  # some of which come close


KINDS = {
    "logins": Kind(
        "%b %d %H:%M:%S gate ",
        "List every failed login.",
        "How many logins failed?",
        (
            "sshd[{key}]: Failed password for {name} from {address} port 22",
            "sshd[{key}]: authentication failure; user={name} rhost={address}",
        ),
        (
            "sshd[{key}]: Accepted publickey for {name} from {address} port 22",
            "sshd[{key}]: session closed for user {name}",
            "sshd[{key}]: Received disconnect from {address}: disconnected by user",
            "sudo[{key}]: {name} : COMMAND=/usr/bin/systemctl restart {thing}",
            "cron[{key}]: ({name}) CMD (backup {thing})",
            "systemd[{key}]: Failed to start {thing}.service",
            "passwd[{key}]: password changed for {name}",
        ),
    ),
    "requests": Kind(
        "%Y-%m-%d %H:%M:%S ",
        "Which requests timed out?",
        "How many requests timed out?",
        (
            "ERROR req={key} GET /{thing} upstream gave no answer within 30s",
            "WARN req={key} POST /{thing} deadline exceeded",
        ),
        (
            "INFO req={key} GET /{thing} 200 in {number}ms",
            "INFO req={key} POST /{thing} 201 in {number}ms user={name}",
            "WARN req={key} GET /{thing} 404 not found",
            "ERROR req={key} POST /{thing} 400 invalid JSON body",
            "INFO req={key} GET /{thing} served from cache",
            "DEBUG req={key} connected to {address} timeout=30s",
            "WARN req={key} GET /{thing} slow, 200 in 1{number}ms",
        ),
    ),
    "jobs": Kind(
        "[%H:%M:%S] ",
        "Show me all the jobs that ran out of memory",
        "Count the jobs that ran out of memory",
        (
            "job {key} ({thing}) was OOM-killed on node {number}",
            "job {key} ({thing}) aborted: cannot allocate {number} MB",
        ),
        (
            "job {key} ({thing}) queued by {name}",
            "job {key} ({thing}) started on node {number}",
            "job {key} ({thing}) finished, peak memory {number} MB",
            "job {key} ({thing}) cancelled by {name}",
            "job {key} ({thing}) aborted: input file is missing",
            "job {key} ({thing}) wrote a checkpoint of {number} MB",
        ),
    ),
    "mail": Kind(
        "%Y-%m-%dT%H:%M:%SZ relay ",
        "Which emails could not be delivered?",
        "How many emails could not be delivered?",
        (
            "smtp: id={key} to=<{name}@example.org> status=bounced (550 no such mailbox)",
            "smtp: id={key} to=<{name}@example.net> returned to sender, the domain does not exist",
        ),
        (
            "smtp: id={key} to=<{name}@example.org> status=sent (250 accepted for delivery)",
            "queue: id={key} from=<{name}@example.com> size={number}k recipients=1 (queue active)",
            "smtpd: id={key} connect from client {address} using TLSv1.3",
            "filter: id={key} scanned the attachment {thing}.pdf, no virus was found",
            "dkim: id={key} signature added for example.com with selector {thing}",
            "imap: id={key} {name} moved {number} messages to the folder {thing}",
            "queue: id={key} removed from the queue after delivery",
            "dns: id={key} cache miss for example.net, resolved in {number}ms",
        ),
    ),
}


@dataclass(frozen=True)
class Log:
    text: str
    cases: set[str]  # by key
    others: set[str]


def make_log(kind: Kind, lines: int, cases: int, seed: int) -> Log:
    chance = random.Random(seed)
    keys = [str(key) for key in chance.sample(range(10_000, 100_000), lines)]
    chosen = set(chance.sample(keys, cases))
    now = datetime(2025, 3, 14, 9)
    text = ""
    for key in keys:
        now += timedelta(seconds=chance.randint(1, 20))
        line = chance.choice(kind.cases if key in chosen else kind.others).format(
            key=key,
            name=chance.choice(NAMES),
            thing=chance.choice(THINGS),
            address=f"192.0.2.{chance.randint(1, 254)}",
            number=chance.randint(100, 999),
        )
        text += now.strftime(kind.stamp) + line + "\n"
    return Log(text, chosen, set(keys) - chosen)


def run(args: argparse.Namespace, *words: object, text: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "events.log").write_text(text)
        command = [args.program.resolve(), *words, "--json", "-m", args.model, "-f", "events.log"]
        done = subprocess.run([str(word) for word in command], cwd=folder, input=b"", stdout=subprocess.PIPE)
    if done.returncode != 0:
        raise SystemExit(done.returncode)
    return json.loads(done.stdout)


def count_tokens(args: argparse.Namespace, text: str) -> int:
    return int(run(args, "tokenize", text=text)["count"])


def measure(args: argparse.Namespace, name: str) -> str:
    kind = KINDS[name]
    sample = 500
    lines = args.tokens * sample // count_tokens(args, make_log(kind, sample, 0, args.seed).text)
    log = make_log(kind, lines, args.cases, args.seed)
    question = args.question or (kind.count_question if args.count else kind.question)
    options = ["--temp", 0, "-n", 200 + REPLY_TOKENS * args.cases]
    options += ["--system", args.system] if args.system else []

    start = time.monotonic()
    reply = run(args, "run", "-q", "--whole", *options, question, text=log.text)["text"]
    seconds = time.monotonic() - start
    if args.show or args.count:
        print(reply)

    named = set(re.findall(r"\b\d{5}\b", reply))
    cells = (name, f"{count_tokens(args, log.text):,}", len(log.cases), len(named & log.cases))
    return "| " + " | ".join(map(str, (*cells, len(named - log.cases), f"{seconds:.0f}"))) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"of {', '.join(KINDS)}; all by default")
    parser.add_argument("--model", default="ibm-granite/granite-3.3-2b-instruct")
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[1] / "build" / "longwave")
    parser.add_argument("--system", help="/no_think, for SmolLM3")
    parser.add_argument("--tokens", type=int, default=50_000)
    parser.add_argument("--cases", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--question", help="in place of the kind's own")
    parser.add_argument("--count", action="store_true", help="ask how many, and print the reply")
    parser.add_argument("--show", action="store_true", help="print the reply")
    args = parser.parse_args()
    if unknown := set(args.kinds) - set(KINDS):
        parser.error(f"no such kind of log: {', '.join(sorted(unknown))}")

    print("| log | tokens | cases | listed | false | seconds |")
    print("| --- | --- | --- | --- | --- | --- |", flush=True)
    for name in args.kinds or KINDS:
        print(measure(args, name), flush=True)


if __name__ == "__main__":
    main()
