"""Prints the lines of a query log that DataHub reads in a CPU second, its imports not counted.

.venvs/peers/bin/python benchmarks/ingest_peer.py aggregator|source LOG
"""

import json
import os
import sys
import threading
import time
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

WINDOW = {"start_time": "2026-03-01T00:00Z", "end_time": "2026-04-01T00:00Z"}


def aggregator(path):
    """Set up as the `sql-queries` source does it. What it makes is neither serialised nor sent."""
    from datahub.ingestion.source.usage.usage_common import BaseUsageConfig
    from datahub.metadata.urns import CorpUserUrn
    from datahub.sql_parsing.sql_parsing_aggregator import ObservedQuery, SqlParsingAggregator

    wanted = "lineage queries query_subject_fields query_usage_statistics usage_statistics"
    made = SqlParsingAggregator(
        platform="snowflake",
        eager_graph_load=False,
        usage_config=BaseUsageConfig(**WINDOW),
        format_queries=False,
        generate_operations=True,
        **{f"generate_{each}": True for each in wanted.split()},
    )
    start = time.process_time()
    for entry in map(json.loads, path.read_text().splitlines()):
        query = ObservedQuery(
            query=entry["query"],
            timestamp=datetime.fromtimestamp(entry["timestamp"], timezone.utc),
            user=CorpUserUrn(entry["user"]),
            session_id=entry["session_id"],
        )
        made.add_observed_query(query)
    if not sum(1 for _ in made.gen_metadata()) or made.report.num_observed_queries_failed:
        raise RuntimeError("DataHub did not analyse the log")
    return time.process_time() - start


class Greeting(BaseHTTPRequestHandler):
    """The source will not start without a server, though it asks only for its version."""

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"noCode": "true", "versions": {}}')

    def log_message(self, *_):
        pass


def source(path):
    """The `sql-queries` source into the file sink, with no look-up of schemas."""
    from datahub.ingestion.run.pipeline import Pipeline

    server = HTTPServer(("127.0.0.1", 0), Greeting)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    config = {"query_file": str(path), "platform": "snowflake", "use_schema_resolver": False}
    recipe = {
        "datahub_api": {"server": f"http://127.0.0.1:{server.server_port}"},
        "source": {"type": "sql-queries", "config": config | {"usage": WINDOW}},
        "sink": {"type": "file", "config": {"filename": str(path.with_suffix(".out.json"))}},
    }
    pipeline = Pipeline.create(recipe, report_to=None, no_progress=True)
    start = time.process_time()
    pipeline.run()
    seconds = time.process_time() - start
    pipeline.raise_from_status(raise_warnings=True)
    if not pipeline.sink.get_report().total_records_written:
        raise RuntimeError("DataHub wrote nothing")
    return seconds


if __name__ == "__main__":
    os.environ["DATAHUB_TELEMETRY_ENABLED"] = "false"
    run, log = {"aggregator": aggregator, "source": source}[sys.argv[1]], Path(sys.argv[2])
    print(len(log.read_text().splitlines()) / run(log))
