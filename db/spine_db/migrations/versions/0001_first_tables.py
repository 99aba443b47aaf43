"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("study_uid", sa.Text()),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_audit"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_audit_at", "audit", ["at"])
    op.create_index("ix_audit_study_uid", "audit", ["study_uid"])
    op.create_table(
        "discards",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("file", sa.Text(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_discards"),
    )
    op.create_index("ix_discards_due_at", "discards", ["due_at"])
    op.create_index("ix_discards_file", "discards", ["file"])
    op.create_table(
        "heartbeats",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("pid", INTEGER, nullable=False),
        sa.Column("queues", sa.JSON(), nullable=False),
        sa.Column("device", sa.Text()),
        sa.Column("slots", INTEGER, nullable=False),
        sa.Column("busy", INTEGER, nullable=False),
        sa.Column("started_at", sa.DateTime(), nullable=False),
        sa.Column("seen_at", sa.DateTime(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_heartbeats"),
    )
    op.create_table(
        "studies",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("study_uid", sa.Text(), nullable=False),
        sa.Column("patient_key", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text()),
        sa.Column("identity", sa.Text(), nullable=False),
        sa.Column("patient_id", sa.Text(), nullable=False),
        sa.Column("issuer", sa.Text(), nullable=False),
        sa.Column("patient_name", sa.Text(), nullable=False),
        sa.Column(
            "name_key", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column("birth_date", sa.Date()),
        sa.Column("sex", sa.Text(), nullable=False),
        sa.Column("age_years", sa.Double()),
        sa.Column("accession", sa.Text(), nullable=False),
        sa.Column("study_date", sa.Date()),
        sa.Column("study_time", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("scanner", sa.Text(), nullable=False),
        sa.Column("sender", sa.Text(), nullable=False),
        sa.Column("pulled", sa.Boolean(), nullable=False),
        sa.Column("sends", sa.Boolean(), nullable=False),
        sa.Column("withheld", sa.Boolean(), nullable=False),
        sa.Column("images", INTEGER, nullable=False),
        sa.Column("first_received_at", sa.DateTime(), nullable=False),
        sa.Column("last_received_at", sa.DateTime(), nullable=False),
        sa.Column("stored_at", sa.DateTime()),
        sa.Column("purged_at", sa.DateTime()),
        sa.Column("status", sa.String(20), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("run_id", INTEGER),
        sa.PrimaryKeyConstraint("id", name="pk_studies"),
        sa.UniqueConstraint(
            "study_uid", "patient_key", "kind", name="uq_studies_study_uid_patient_key_kind"
        ),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_studies_accession", "studies", ["accession"])
    op.create_index("ix_studies_first_received_at", "studies", ["first_received_at"])
    op.create_index("ix_studies_kind_id", "studies", ["kind", "id"])
    op.create_index("ix_studies_name_key", "studies", ["name_key"])
    op.create_index("ix_studies_patient_id", "studies", ["patient_id"])
    op.create_index("ix_studies_run_id", "studies", ["run_id"])
    op.create_index("ix_studies_status_id", "studies", ["status", "id"])
    op.create_index("ix_studies_stored_at", "studies", ["stored_at"])
    op.create_index("ix_studies_study_date_id", "studies", ["study_date", "id"])
    op.create_table(
        "tallies",
        sa.Column("month", sa.Date(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("model_version", sa.Text(), nullable=False),
        sa.Column("scanner", sa.Text(), nullable=False),
        sa.Column("what", sa.Text(), nullable=False),
        sa.Column("unit", sa.Text(), nullable=False),
        sa.Column("count", INTEGER, nullable=False),
        sa.Column("total", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint(
            "month", "kind", "model_version", "scanner", "what", "unit", name="pk_tallies"
        ),
    )
    op.create_table(
        "users",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.String(20), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_users"),
        sa.UniqueConstraint("name", name="uq_users_name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "carriers",
        sa.Column("transfer_id", sa.Text(), nullable=False),
        sa.Column("study_id", INTEGER, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name="fk_carriers_study_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("transfer_id", name="pk_carriers"),
    )
    op.create_index("ix_carriers_study_id", "carriers", ["study_id"])
    op.create_table(
        "events",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("study_id", INTEGER, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("kind", sa.String(20), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("count", INTEGER, nullable=False),
        sa.Column("alert", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name="fk_events_study_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_events"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_events_alert_id", "events", ["alert", "id"])
    op.create_index("ix_events_study_id", "events", ["study_id"])
    op.create_table(
        "instances",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("study_id", INTEGER, nullable=False),
        sa.Column("study_uid", sa.Text(), nullable=False),
        sa.Column("sop_uid", sa.Text(), nullable=False),
        sa.Column("series_uid", sa.Text(), nullable=False),
        sa.Column("is_input", sa.Boolean(), nullable=False),
        sa.Column("file", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name="fk_instances_study_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_instances"),
        sa.UniqueConstraint("study_uid", "sop_uid", name="uq_instances_study_uid_sop_uid"),
    )
    op.create_index("ix_instances_sop_uid", "instances", ["sop_uid"])
    op.create_index("ix_instances_study_id", "instances", ["study_id"])
    op.create_table(
        "jobs",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("task", sa.Text(), nullable=False),
        sa.Column("subject", INTEGER, nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("study_id", INTEGER),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("priority", INTEGER, nullable=False),
        sa.Column("force", sa.Boolean(), nullable=False),
        sa.Column("send", sa.Boolean(), nullable=False),
        sa.Column("version", INTEGER, nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.Column("published_at", sa.DateTime()),
        sa.Column("attempts", INTEGER, nullable=False),
        sa.Column("token", sa.Text()),
        sa.Column("lease_until", sa.DateTime()),
        sa.Column("error", sa.Text()),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name="fk_jobs_study_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
        sa.UniqueConstraint("task", "subject", "target", name="uq_jobs_task_subject_target"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_jobs_lease_until", "jobs", ["lease_until"])
    op.create_index("ix_jobs_published_at", "jobs", ["published_at"])
    op.create_index(
        "ix_jobs_queue_target_priority_due_at", "jobs", ["queue", "target", "priority", "due_at"]
    )
    op.create_index("ix_jobs_study_id", "jobs", ["study_id"])
    op.create_table(
        "measurements",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("study_id", INTEGER, nullable=False),
        sa.Column("run_id", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("level", sa.Text()),
        sa.Column("value", sa.Double(), nullable=False),
        sa.Column("unit", sa.Text(), nullable=False),
        sa.Column("low", sa.Double()),
        sa.Column("high", sa.Double()),
        sa.Column("flags", sa.Text(), nullable=False),
        sa.Column("contrast", sa.Text()),
        sa.Column("position", sa.Text()),
        sa.Column("scale", sa.Text()),
        sa.Column("image_uid", sa.Text(), nullable=False),
        sa.Column("frame", INTEGER),
        sa.Column("study_date", sa.Date()),
        sa.Column("age_years", sa.Double()),
        sa.Column("sex", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name="fk_measurements_study_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_measurements"),
    )
    op.create_index(
        "ix_measurements_cohort",
        "measurements",
        [
            "name",
            "level",
            "value",
            "study_date",
            "age_years",
            "sex",
            "contrast",
            "position",
            "study_id",
            "id",
        ],
    )
    op.create_index("ix_measurements_study_id", "measurements", ["study_id"])
    op.create_table(
        "pulls",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("criteria", sa.JSON(), nullable=False),
        sa.Column("send", sa.Boolean(), nullable=False),
        sa.Column("per_hour", sa.Double()),
        sa.Column("for_study_id", INTEGER),
        sa.Column("known_prior", sa.Date()),
        sa.Column("state", sa.String(20), nullable=False),
        sa.Column("searched", INTEGER, nullable=False),
        sa.Column("failures", INTEGER, nullable=False),
        sa.Column("unmatched", sa.JSON(), nullable=False),
        sa.Column("unanswered", sa.JSON(), nullable=False),
        sa.Column("fetched_at", sa.DateTime(), nullable=False),
        sa.Column("waiting_for", sa.Text()),
        sa.ForeignKeyConstraint(
            ["for_study_id"], ["studies.id"], name="fk_pulls_for_study_id", ondelete="SET NULL"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_pulls"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_pulls_for_study_id", "pulls", ["for_study_id"])
    op.create_table(
        "runs",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("study_id", INTEGER, nullable=False),
        sa.Column("revision", INTEGER, nullable=False),
        sa.Column("status", sa.String(20), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("of_spine", sa.Boolean(), nullable=False),
        sa.Column("tentative", sa.Boolean(), nullable=False),
        sa.Column("sends", sa.Boolean(), nullable=False),
        sa.Column("identity", sa.Text(), nullable=False),
        sa.Column("scanner", sa.Text(), nullable=False),
        sa.Column("model_version", sa.Text()),
        sa.Column("model_digest", sa.Text()),
        sa.Column("settings_digest", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("reader", sa.Text()),
        sa.Column("verdict", sa.Text()),
        sa.Column("original_id", INTEGER),
        sa.Column("started_at", sa.DateTime(), nullable=False),
        sa.Column("finished_at", sa.DateTime(), nullable=False),
        sa.Column("turnaround_seconds", sa.Double()),
        sa.Column("pixel_digests", sa.JSON(), nullable=False),
        sa.Column("findings_json", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name="fk_runs_study_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_runs"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_runs_finished_at", "runs", ["finished_at"])
    op.create_index("ix_runs_status_finished_at", "runs", ["status", "finished_at"])
    op.create_index("ix_runs_study_id", "runs", ["study_id"])
    op.create_index("ix_runs_verdict", "runs", ["verdict"])
    op.create_table(
        "tokens",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("user_id", INTEGER, nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("expires_at", sa.DateTime()),
        sa.ForeignKeyConstraint(
            ["user_id"], ["users.id"], name="fk_tokens_user_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_tokens"),
        sa.UniqueConstraint("digest", name="uq_tokens_digest"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_tokens_user_id", "tokens", ["user_id"])
    op.create_table(
        "fetches",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("pull_id", INTEGER, nullable=False),
        sa.Column("study_uid", sa.Text(), nullable=False),
        sa.Column("state", sa.String(20), nullable=False),
        sa.Column("attempts", INTEGER, nullable=False),
        sa.Column("started_at", sa.DateTime()),
        sa.Column("error", sa.Text()),
        sa.ForeignKeyConstraint(
            ["pull_id"], ["pulls.id"], name="fk_fetches_pull_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_fetches"),
        sa.UniqueConstraint("study_uid", "pull_id", name="uq_fetches_study_uid_pull_id"),
    )
    op.create_index(
        "ix_fetches_pull_id_state_attempts_id", "fetches", ["pull_id", "state", "attempts", "id"]
    )
    op.create_table(
        "outputs",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("run_id", INTEGER, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("serves", sa.JSON(), nullable=False),
        sa.Column("sop_class", sa.Text(), nullable=False),
        sa.Column("sop_uid", sa.Text(), nullable=False),
        sa.Column("series_uid", sa.Text(), nullable=False),
        sa.Column("file", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"], ["runs.id"], name="fk_outputs_run_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_outputs"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_outputs_run_id", "outputs", ["run_id"])
    op.create_table(
        "deliveries",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("output_id", INTEGER, nullable=False),
        sa.Column("study_id", INTEGER, nullable=False),
        sa.Column("destination", sa.Text(), nullable=False),
        sa.Column("state", sa.String(20), nullable=False),
        sa.Column("attempts", INTEGER, nullable=False),
        sa.Column("exposures", INTEGER, nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("updated_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["output_id"], ["outputs.id"], name="fk_deliveries_output_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["study_id"], ["studies.id"], name="fk_deliveries_study_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_deliveries"),
        sa.UniqueConstraint("output_id", "destination", name="uq_deliveries_output_id_destination"),
    )
    op.create_index("ix_deliveries_state_destination", "deliveries", ["state", "destination"])
    op.create_index("ix_deliveries_study_id", "deliveries", ["study_id"])
