# Packs the tree that `make dist` staged. The scripts are in Lua, so that not even a shell is required.
Name: pilotlight
Version: %{dist_version}
Release: 1
Summary: Always-on profiler of CPU time, waits and allocations
License: MIT AND LGPL-2.1-or-later AND LGPL-3.0-or-later AND (GPL-2.0-only OR BSD-2-Clause)
AutoReqProv: no

%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w6.gzdio
%define tell_service() if posix.access("/bin/sh", "x") then os.execute("/usr/share/pilotlight/service " .. %1) end

%description
pilotlight samples whole stacks with BPF, keeps their history in SQLite, and
serves flame graphs to a browser or curl. This build is static; see
/usr/share/doc/pilotlight/NOTICE for the libraries in it.

%install
cp -a "%{dist_tree}/." "%{buildroot}"

%post -p <lua>
local event = tonumber(arg[2]) == 1 and "installed" or "upgraded"
%{tell_service event}

%preun -p <lua>
local event = "removing"
if tonumber(arg[2]) == 0 then %{tell_service event} end

%files
%dir /etc/pilotlight
%config(noreplace) /etc/pilotlight/*
/usr/bin/*
/usr/lib/pilotlight
/usr/lib/systemd/system/*
/usr/lib/sysusers.d/*
/usr/share/bash-completion/completions/*
/usr/share/man/man1/*
/usr/share/pilotlight
%license /usr/share/doc/pilotlight
