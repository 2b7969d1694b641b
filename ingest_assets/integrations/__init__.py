"""DataHub, Spark, warehouse tables and the audit table."""
