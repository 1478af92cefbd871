site_name: Keirin
site_description: Labelled data in, best model out.
strict: true
use_directory_urls: false
exclude_docs: generate/
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}

theme:
  name: material
  font: false # the site then loads nothing from other hosts
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

nav:
  - Start: index.md
  - Tutorial: tutorial.md
  - concepts.md
  - Recipes:
      - Customer churn: recipes/churn.md
      - House prices: recipes/prices.md
      - Text: recipes/text.md
      - Images and sound: recipes/images-and-sound.md
      - Your own loop: recipes/own-loop.md
      - A team's server: recipes/team-server.md
      - Kubernetes: recipes/kubernetes.md
      - Adding a family: recipes/family.md
  - Guides:
      - guide/formats.md
      - guide/tables.md
      - guide/folders.md
      - guide/models.md
      - guide/races.md
      - guide/own-code.md
      - guide/from-optuna-or-ray.md
      - guide/plugins.md
      - guide/decisions.md
      - guide/serving.md
      - guide/export.md
      - guide/python.md
      - guide/http.md
      - guide/page.md
      - guide/operations.md
      - guide/faults.md
  - Reference:
      - Commands: reference/commands.md
      - Settings: reference/settings.md
      - The job spec: reference/job-spec.md
      - Families: reference/families.md
      - Routes and records: reference/api.md
      - Python names: reference/python.md
      - Plugin interfaces: reference/plugins.md
      - limits.md
  - benchmarks.md
  - architecture.md
