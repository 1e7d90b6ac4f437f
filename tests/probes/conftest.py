import json

import pytest


@pytest.fixture
def probe(cli, few):
    """Run `levtprobe probe` on the few lines, and index its whole-set records by (system, condition, metric)."""

    def call(*arguments, data=None, field="value"):
        data = data or ("--src", few["en"], "--ref", few["fr"])
        model = () if "-m" in arguments else ("-m", "levt")
        records = json.loads(cli("probe", *arguments, *model, *data, "--format", "json").ok())
        whole = [record for record in records if record["domain"] == "all"]
        return {(r["system"], r["condition"], r["metric"]): r if field is None else r[field] for r in whole}

    return call
