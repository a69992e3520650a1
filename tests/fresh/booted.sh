# shellcheck shell=bash disable=SC2154
# The step of tests/fresh/run that boots the root, with processes and a network of its own.

# systemd needs a cgroup to itself. It gets a new one below ours, with no controllers.
boot() {
    cgroup=$(findmnt --first-only --noheadings --types cgroup2 --output TARGET)
    cgroup+=$(sed -n 's/^0:://p' /proc/self/cgroup)/fleetprof-fresh-$$
    mkdir "$cgroup"
    trap shut_down EXIT
    (
        echo "$BASHPID" >"$cgroup/cgroup.procs"
        exec setpriv --pdeathsig KILL unshare --pid --net --uts --ipc --cgroup --fork --kill-child \
            "$here/enter" --boot "${binds[@]}" "$root" container=other /lib/systemd/systemd
    ) </dev/null >"$work/boot.log" 2>&1 &
    keeper=$!
    local deadline=$((SECONDS + 120))
    until init=$(xargs <"/proc/$keeper/task/$keeper/children") &&
        [[ $init && -S /proc/$init/root/run/systemd/private && $(<"/proc/$init/comm") == systemd ]]; do
        if ((SECONDS > deadline)) || ! kill -0 "$keeper"; then
            cat "$work/boot.log" >&2
            return 1
        fi
        sleep 0.2
    done
}

shut_down() {
    trap - EXIT
    kill -KILL "${init:-$keeper}" || true
    wait "$keeper" 2>/dev/null || true
    find "$cgroup" -depth -type d -exec rmdir {} +
}

in_booted() {
    # Moving a process between cgroups is only allowed within the namespace's own.
    (
        echo "$BASHPID" >"$cgroup/init.scope/cgroup.procs"
        exec nsenter --all --target "$init" env -i PATH=/usr/sbin:/usr/bin LANG=C.UTF-8 "$@"
    )
}

# The sample service and the runtime come from this host, since Debian has no .NET.
lend_sample() {
    (cd "$project" && find_dotnet && dotnet --list-runtimes >"$work/runtimes" &&
        cp -rT deploy/sample "$work/sample" &&
        quietly dotnet build "$work/sample" --configuration Release --output "$root/opt/orders" \
            --disable-build-servers -p:DebugType=portable)
    binds+=(--bind "$(sed -n '$s/.*\[\(.*\)\/shared\/.*/\1/p' "$work/runtimes")" /opt/dotnet ro)
}

step_packages() {
    if [[ ! -e $work/packages ]]; then
        step_build
        new_root
    fi
    cp -r "$work/packages" "$root/packages"
    lend_sample
    add_packages --no-install-recommends systemd systemd-sysv dbus jq
    local files=("$root"/packages/*.deb)
    add_packages --download-only "${files[@]#"$root"}"
    rm "$root/usr/sbin/policy-rc.d"
    boot
    in_booted systemctl is-system-running --wait || in_booted systemctl --failed
    in_booted runuser -u "$account" -- bash /src/fleetprof/tests/fresh/packaged || {
        in_booted journalctl --no-pager --lines 40 --unit 'fleetprof-*' >&2
        return 1
    }
    shut_down
}
