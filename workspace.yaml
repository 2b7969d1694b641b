load_from:
  - python_module:
      module_name: ingest_assets.definitions
      location_name: ingest_assets
