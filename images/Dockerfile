# The default box. lcode-box builds it on first use, and adds the host's CAs to the context as ca.pem.
# On some storage drivers every step walks the whole file system, so the largest one comes last.
ARG BASE=debian:bookworm-slim

FROM $BASE AS with-python
# Marks this build's images, so that those it no longer needs can be told from anyone else's.
ARG BUILD
LABEL lcode-box.build=$BUILD
# uv's cache and the workspace are different mounts, so hard links between them always fail.
ENV LANG=C.UTF-8 UV_LINK_MODE=copy
CMD ["bash"]
COPY install.sh ca.pem /lcode-build/
# The packages compile the standard library as they install, which the read-only box cannot do.
# Without EXTERNALLY-MANAGED, pip finds the root read-only and installs into ~/.local.
RUN if [ -d /bootstrap ]; then sh /bootstrap/finish; fi \
 && sh /lcode-build/install.sh ca-certificates python-is-python3 python3-pip python3-venv \
 && rm -f /usr/lib/python3*/EXTERNALLY-MANAGED \
 && printf '[global]\ndisable-pip-version-check = true\nroot-user-action = ignore\n' >/etc/pip.conf

# A stage of its own, because a build argument stays in the history and an index URL may hold a password.
FROM with-python AS uv
ARG PIP_INDEX_URL
RUN if [ -s /lcode-build/ca.pem ]; then export PIP_CERT=/lcode-build/ca.pem; fi \
 && pip install --no-cache-dir --progress-bar=off --retries=2 --only-binary=:all: --target=/uv uv

FROM with-python
COPY --from=uv /uv/bin/uv /uv/bin/uvx /usr/local/bin/
# One of npm's libraries shares a Debian package with a webpack plug-in. An empty stand-in for
# webpack spares 200 packages that npm never loads. The worker starts hooks and commands with the static
# bash, under the usual name.
RUN mkdir -p /lcode-build/stand-in/DEBIAN \
 && printf '%s\n' 'Package: no-webpack' 'Version: 1' 'Architecture: all' 'Provides: webpack' \
        'Maintainer: lcode-box' 'Description: empty stand-in' >/lcode-build/stand-in/DEBIAN/control \
 && dpkg-deb --build /lcode-build/stand-in && dpkg --install /lcode-build/stand-in.deb \
 && sh /lcode-build/install.sh bash-static curl gcc git jq libc6-dev make nodejs npm patch procps \
        python3-dev ripgrep unzip xz-utils \
 && mkdir /usr/lib/lcode-box && ln -s /bin/bash-static /usr/lib/lcode-box/bash \
 && printf 'prefix=${HOME}/.local\nupdate-notifier=false\n' >/etc/npmrc \
 && rm -r /lcode-build
