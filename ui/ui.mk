# The dashboard and the offline flame graph, bundled for the binary to embed.

UI_FILES := $(addprefix build/ui/,index.html login.html app.js app.css offline.js offline.css)
UI_SOURCES := $(shell find ui -name '*.ts' -o -name '*.tsx' -o -name '*.css') ui/tsconfig.json
ESBUILD := esbuild --bundle --minify --target=es2020 --log-level=warning

# Building needs Preact and uPlot alone; linters and the browser driver come when first used.
node_modules/.runtime: package-lock.json
	npm ci --omit=dev --ignore-scripts --silent
	@touch $@

node_modules/.development: node_modules/.runtime
	npm install --include=dev --no-save --ignore-scripts --silent
	@touch $@

build/ui/%.html: ui/%.html
	@mkdir -p $(@D)
	cp $< $@

build/ui/%.js: ui/%.tsx $(UI_SOURCES) node_modules/.runtime
	$(ESBUILD) $< --outfile=$@

build/ui/%.css: ui/styles/%.css $(UI_SOURCES) node_modules/.runtime
	$(ESBUILD) $< --outfile=$@

UI_FORMATTED := --config ui/.prettierrc.json ui tests/browser/*.js

.PHONY: lint-ui format-ui test-browser

lint-ui: node_modules/.development
	npx tsc --project ui
	npx eslint --max-warnings 0 .
	npx prettier --log-level warn --check $(UI_FORMATTED)

format-ui: node_modules/.development ## reformat the dashboard and its tests
	npx prettier --log-level warn --write $(UI_FORMATTED)

test-browser: all workloads node_modules/.development ## test the dashboard and the offline page in Chromium; needs root
	$(PYTEST) --capture=no tests/browser $(T)
