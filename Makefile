# Everything uses the release profile, so burn is built once.
CARGO_TARGET_DIR ?= target
PROGRAM = $(CARGO_TARGET_DIR)/release/cheap2rich
VENV = $(CARGO_TARGET_DIR)/venv
export CARGO_TARGET_DIR

.PHONY: demo build test lint bench peers gpu-report

demo: build
	$(PROGRAM) demo

build:
	@sh scripts/setup.sh
	cargo build --release --locked

test:
	@sh scripts/setup.sh test
	cargo test --release --locked

lint: $(VENV)/ready
	@sh scripts/setup.sh
	cargo fmt --check
	cargo clippy --release --locked --all-targets -- -D warnings
	cargo clippy --release --locked --all-targets --no-default-features -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --release --locked --no-deps
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy --cache-dir $(CARGO_TARGET_DIR)/mypy

bench:
	@sh scripts/setup.sh
	cargo bench --locked --bench solver --bench inference --bench reconstruction

peers: build $(VENV)/ready
	$(VENV)/bin/python benches/peers/solver.py $(PROGRAM)

# The shaders against the CPU reference on this machine's best adapter, then their speed beside JAX.
# JAX_EXTRA=cuda12 gives the peer the same card.
gpu-report: build $(VENV)/ready
	$(if $(JAX_EXTRA),$(VENV)/bin/pip install --quiet 'jax[$(JAX_EXTRA)]')
	$(PROGRAM) devices
	cargo test --release --locked --lib --test it -- ops:: gpu scheme:: solver:: device
	$(VENV)/bin/python benches/peers/solver.py $(PROGRAM) --device gpu $(PEER_OPTIONS)

$(VENV)/ready: benches/peers/requirements.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet ruff mypy -r $<
	touch $@
