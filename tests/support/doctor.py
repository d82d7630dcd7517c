"""Reads what `ringtrain doctor --json` prints."""

import json

from support.programs import ringtrain


class Report:
    def __init__(self, result):
        self.fields = json.loads(result.stdout)
        self.findings = self.fields["findings"]
        for finding in self.findings:
            assert bool(finding["cure"]) == (finding["verdict"] != "ok"), finding
        assert self.fields["ok"] == (not self.of(verdict="failure")) == (result.returncode == 0)

    def of(self, check=None, verdict=None):
        return [
            finding
            for finding in self.findings
            if check in (None, finding["check"]) and verdict in (None, finding["verdict"])
        ]

    def find(self, check, verdict, *words):
        """The one finding of this kind whose message and fix have all these words."""
        matches = [
            finding
            for finding in self.of(check, verdict)
            if all(str(word) in f"{finding['message']} {finding['cure']}" for word in words)
        ]
        assert len(matches) == 1, json.dumps(self.findings, indent=1)
        return matches[0]


def doctor(folder, *arguments, **options):
    return Report(ringtrain("doctor", "--json", *arguments, cwd=folder, **options))
