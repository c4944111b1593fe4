site_name: Perilune
theme: readthedocs
hooks: [docs/site_pages.py]
exclude_docs: |
  *.py
  __pycache__/
markdown_extensions: [tables, fenced_code]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            merge_init_into_class: true
            docstring_style: null
            filters: ["!^_"]
nav:
  - index.md
  - conventions.md
  - Error rates: [sweeps.md, codes.md, channels.md, closed-forms.md, index-modulation.md, sionna.md]
  - Picture links: [pictures.md, keras.md, relay.md, downlink.md, spatial.md, lunar.md, claims.md]
  - IQ samples: [iq.md, modem.md, emulator.md, sounding.md, live.md]
  - extending.md
  - clusters.md
  - speed.md
  - limits.md
  - architecture.md
  - Weights: [weights/direct.md, weights/relay.md, weights/downlink.md, weights/spatial.md, weights/lunar.md]
  - API: [api/phy.md, api/semantic.md, api/links.md, api/hil.md, api/perilune.md]
