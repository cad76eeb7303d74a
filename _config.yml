title: Approximate Value Iteration, Checked
author: the book's contributors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", "**/.*", _build, README.md, assignments, audit, benchmarks, course, docs, tests]

# A cached or incremental build would stay green after the library broke.
execute:
  execute_notebooks: force
  timeout: 300
  stderr_output: error

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath]

latex:
  latex_engine: xelatex
  use_jupyterbook_latex: false  # book/_extensions/print_edition.py does its job
  latex_documents:
    targetname: book.tex

sphinx:
  recursive_update: true
  extra_extensions: [sphinx.ext.autodoc, sphinx.ext.githubpages, sphinx.ext.napoleon]
  local_extensions:
    claims_index: book/_extensions
    dependency_diagram: book/_extensions
    offline: book/_extensions
    print_edition: book/_extensions
    strict_kernels: book/_extensions
  config:
    autodoc_typehints: none
    autodoc_preserve_defaults: true
    autodoc_member_order: bysource
    default_role: code
    html_css_files: [book.css]
    html_scaled_image_link: false
    html_static_path: [book/_static]
    html_theme_options:
      extra_footer: >-
        The download button at the top of a chapter gives its notebook. To run it, first run
        <code>pip install ".[chapters,lab]"</code> in a copy of the book's repository.
        The library is not on PyPI.
      home_page_in_toc: true
      navbar_persistent: []  # or the phone menu is dead and search shows twice
    latex_domain_indices: false
    latex_elements:
      papersize: a4paper
      pointsize: 11pt
      extraclassoptions: oneside,openany
      figure_align: H  # the text says "below", so a figure must not float away
      fncychap: ""
      fontpkg: ""  # print_edition.sty chooses the fonts
      makeindex: ""
      printindex: ""
      # Sphinx would head the contents with the first part's name.
      tableofcontents: '\renewcommand{\contentsname}{Contents}\sphinxtableofcontents'
      fvset: '\fvset{fontsize=\footnotesize}'
      sphinxsetup: >-
        pre_border-width=0pt, pre_border-radius=0pt, pre_background-TeXcolor={gray}{0.96},
        verbatimforcewraps, verbatimhintsturnover=false
    latex_show_pagerefs: true
    latex_table_style: [booktabs]
    myst_heading_anchors: 3
    napoleon_attr_annotations: false
    napoleon_use_ivar: true
    napoleon_use_param: false
    napoleon_use_rtype: false
    nb_execution_raise_on_error: true
    nb_execution_show_tb: true
