# Every target sets up what it needs in .venv, from the pinned versions in requirements-lock.txt.
PYTHON ?= python3.15
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: book pdf tex test test-course assignments check-assignments grade lab lint test-site faults seeds soundness bench lock clean

BUILD := "$(BIN)/jupyter-book" build . --warningiserror --keep-going --nitpick --all

book: .venv/installed
	rm -rf _build
	$(BUILD)
	@echo "Open $(CURDIR)/_build/html/index.html"

# A TeX error, a missing glyph or an undefined reference fails it.
pdf: tex .venv/installed
	rm -rf _build/latex _build/book.pdf
	$(BUILD) --builder latex
	cd _build/latex && latexmk -norc -xelatex -halt-on-error -Werror -silent book.tex \
		|| { grep -A6 '^!' book.log || grep 'LaTeX Warning' book.log; \
		echo "See $$PWD/book.log"; exit 1; }
	cp _build/latex/book.pdf _build/book.pdf
	@echo "Open $(CURDIR)/_build/book.pdf"

TEX_PACKAGES := texlive-xetex texlive-latex-extra texlive-fonts-recommended latexmk \
	fonts-freefont-otf fonts-texgyre-math fonts-dejavu fontconfig
need = $1 >/dev/null 2>&1 || { echo "The PDF needs $2. On Debian or Ubuntu, run:"; \
	echo "  sudo apt-get install --no-install-recommends $(TEX_PACKAGES)"; exit 1; } >&2

# Fails at once if TeX is incomplete, and not after every chapter has run.
tex:
	@for program in xelatex latexmk; do $(call need,command -v $$program,$$program); done
	@for file in tcolorbox.sty pzdr.tfm FreeSerif.otf texgyretermes-math.otf; do \
		$(call need,kpsewhich $$file,$$file); done
	@$(call need,fc-list -q "DejaVu Sans Condensed",the DejaVu fonts)

test: .venv/installed
	"$(BIN)/pytest" -n 2 -m "not grading"

# Grades every master's own solutions, and plays a small class from release to feedback.
test-course: .venv/installed
	"$(BIN)/pytest" -n 2 -m grading tests/course

# docs/instructors.md explains these options. Only make's command line sets them.
given = $(and $(filter command line,$(origin $1)),$($1))
option = $(if $(call given,$1),--$2 "$(patsubst ~/%,$(HOME)/%,$($1))")
switch = $(if $(filter-out 0 no,$(call given,$1)),--$2)
COURSE = "$(BIN)/python" -m course $(strip $(call option,SET,set) $(call option,CLASS,class) \
	$(call option,MASTERS,masters) $(call option,ROSTER,roster) $(call switch,COMMON,common) \
	$(call option,SUBMISSIONS,submissions) $(call option,STUDENT,student) $(call switch,AGAIN,again) \
	$(call option,FILE,file) $(call switch,REPLACE,replace) $(call switch,REGRADE,regrade) \
	$(call switch,CONFIRM,confirm) $(call option,TIMEOUT,timeout) $(call option,MEMORY,memory) \
	$(call option,JOBS,jobs))

assignments: .venv/installed
	@$(COURSE) release

check-assignments: .venv/installed
	@$(COURSE) check

grade: .venv/installed
	@$(COURSE) grade

lab: .venv/installed .venv/installed-lab
	mkdir -p .venv/lab && cp -R book/_lab/custom .venv/lab
	JUPYTER_CONFIG_DIR="$(CURDIR)/.venv/lab" "$(BIN)/jupyter" lab book/index.ipynb --custom-css \
		--ServerApp.root_dir=. $(ARGS)

lint: .venv/installed
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

# Reads the site that `make book` built. Needs chromium on the PATH.
test-site: .venv/installed
	"$(BIN)/pytest" tests/site/browse.py tests/site/install.py

# Tests of the chapters themselves. ARGS may name some chapters.
faults seeds: .venv/installed
	"$(BIN)/python" -m audit $@ $(ARGS)

# Counts wrong and undecided verdicts on problems whose truth is known. ARGS may name some families.
soundness: .venv/installed
	OPENBLAS_NUM_THREADS=1 "$(BIN)/python" -m audit.soundness $(ARGS)

# These two variables would hold every library's matrix products to an older processor's.
bench: .venv/installed .venv/installed-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE TQDM_DISABLE=1 "$(BIN)/python" -m benchmarks

lock: .venv/bin/uv
	"$(BIN)/uv" pip compile pyproject.toml --all-extras --universal --python-version 3.15 \
		--upgrade --no-header --no-annotate --quiet --output-file requirements-lock.txt

clean:
	rm -rf _build

.venv/bin/uv:
	$(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet --constraint requirements-lock.txt uv

INSTALL := "$(BIN)/uv" pip install --quiet --compile-bytecode --python .venv --constraint requirements-lock.txt

.venv/installed: pyproject.toml requirements-lock.txt | .venv/bin/uv
	$(INSTALL) --editable ".[book,course,dev]"
	touch $@

.venv/installed-%: pyproject.toml requirements-lock.txt | .venv/bin/uv
	$(INSTALL) --editable ".[$*]"
	touch $@
