"""READMEs for the tests of whole tables, and what to ask of the result."""

from ingest_assets.core import sql

PORTS = ("- port (string): Its name", "- boats (integer): Count")


def put_readme(shop, folder, *columns, name="README.md"):
    return shop.put(f"{folder}/{name}", "# Ports", "", "Where boats land.", "", "## Schema", *(columns or PORTS))


def put_ports(shop, folder, *rows):
    put_readme(shop, folder)
    return shop.put(f"{folder}/a.csv", "port,boats", *rows)


def rows(shop, table):
    return shop.rows(f"from {sql.identifier(table)} order by all")


def columns(shop, table):
    return [column[:2] for column in shop.rows(f"describe {sql.identifier(table)}")]


def tables(shop):
    return dict(shop.rows("select path, table_name from files"))


def warnings(shop):
    return shop.warnings()
