"""test_compose.py checks that a running node serves the series that these rules read."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from tests.support.environment import program

FOLDER = Path(__file__).parents[2] / "deploy" / "prometheus"
HEALTHY = {
    'up{job="spinenode"}': 1,
    "spinenode_database_up": 1,
    'spinenode_processes{role="scheduler"}': 1,
    'spinenode_queue_workers{queue="lumbar"}': 1,
    'spinenode_queue_workers{queue="pull"}': 0,
    'spinenode_queue_oldest_seconds{queue="lumbar"}': 20,
    'spinenode_deliveries{destination="PACS",state="pending"}': "2 3 5 4 " * 50,
    'spinenode_deliveries{destination="PACS",state="failed"}': 0,
    'spinenode_recent_studies{kind="lumbar",status="measured"}': 4,
    'spinenode_recent_studies{kind="lumbar",status="declined"}': 6,
    'spinenode_recent_studies{kind="lumbar",status="failed"}': 0,
    "spinenode_alerts": 0,
    "spinenode_disk_free_bytes": 100 * 10**9,
    "spinenode_disk_min_free_bytes": 2 * 10**9,
    "spinenode_last_arrival_timestamp_seconds": -2 * 86_400,
}
FAULTS = [
    ({}, []),
    ({'up{job="spinenode"}': 0}, ["Down"]),
    ({"spinenode_database_up": 0}, ["DatabaseDown"]),
    ({'spinenode_processes{role="scheduler"}': 0}, ["ProcessMissing"]),
    ({'spinenode_queue_workers{queue="lumbar"}': 0}, ["QueueUnserved"]),
    ({'spinenode_queue_oldest_seconds{queue="lumbar"}': 400}, ["StudiesWaiting"]),
    ({'spinenode_deliveries{destination="PACS",state="pending"}': 3}, ["DestinationStalled"]),
    ({'spinenode_deliveries{destination="PACS",state="failed"}': 1}, ["DeliveryFailed"]),
    ({'spinenode_recent_studies{kind="lumbar",status="failed"}': 1}, ["StudiesFailed"]),
    ({'spinenode_recent_studies{kind="lumbar",status="declined"}': 30}, ["MostlyDeclined"]),
    ({"spinenode_alerts": 1}, ["NeedsAttention"]),
    ({"spinenode_disk_free_bytes": 10**10}, ["DiskLow"]),
    ({"spinenode_disk_free_bytes": 10**9}, ["DiskLow", "DiskFull"]),
    ({"spinenode_last_arrival_timestamp_seconds": -4 * 86_400}, ["NothingArrives"]),
]


def promtool(*arguments):
    command = [program("promtool"), *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_scrape_settings_and_the_rules_are_valid(tmp_path):
    shutil.copytree(FOLDER, tmp_path, dirs_exist_ok=True)
    for name in ("spinenode.token", "spinenode-ca.crt"):
        (tmp_path / name).touch()
    assert "rules found" in promtool("check", "config", tmp_path / "prometheus.yml")


def test_each_fault_raises_its_own_alert_and_a_healthy_node_none(tmp_path):
    rules = FOLDER / "spinenode-alerts.yml"
    covered = {name for _, names in FAULTS for name in names}
    assert covered == set(re.findall(r"alert: Spinenode(\w+)", rules.read_text()))
    cases = [
        {
            "interval": "1m",
            "input_series": [
                {
                    "series": name,
                    "values": value.strip() if isinstance(value, str) else f"{value}+0x200",
                }
                for name, value in (HEALTHY | change).items()
            ],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "90m",
                    "exp_samples": [
                        {"labels": f'{{alertname="Spinenode{name}"}}', "value": 1} for name in names
                    ],
                }
            ],
        }
        for change, names in FAULTS
    ]
    (file := tmp_path / "cases.yml").write_text(
        json.dumps({"rule_files": [str(rules)], "tests": cases})
    )
    promtool("test", "rules", file)
