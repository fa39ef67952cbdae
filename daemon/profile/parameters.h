/* The one list of selection parameters. It is a list of macros so that both the table that parses
 * a query and the static tables of command-line flags come from it.
 *
 * A row is X(name, short flag, name of the value, type, field of struct selection, help, further
 * fields of struct parameter). */
#pragma once

/* clang-format off */
#define SAMPLE_PARAMETERS(X) \
    X(from, 0, "TIME", TIME, from_ns, \
      "start of the range: RFC 3339, Unix seconds or -15m; five minutes before its end by default") \
    X(to, 0, "TIME", TIME, to_ns, "end of the range; now by default") \
    X(seconds, 0, "N", SECONDS, seconds_ns, "wait that long, then answer for that span") \
    X(kind, 0, "KIND", KIND, kind, "cpu (default), offcpu, wall, tasks, alloc, inuse or faults") \
    X(weight, 0, "count", CHOICE, weight, "events or objects, in place of time or bytes", \
      .choices = weight_choices) \
    X(pid, 0, "PID", NUMBERS, pids, "every process that had this PID in the range", \
      .maximum = INT32_MAX) \
    X(comm, 0, "NAME", TEXTS, comms, "processes with this name") \
    X(exe, 0, "PATH", TEXTS, exes, "processes that ran this executable") \
    X(cgroup, 0, "PATH", TEXTS, cgroups, "processes in this cgroup") \
    X(unit, 0, "NAME", TEXTS, units, "processes of this systemd unit") \
    X(container, 0, "NAME", TEXTS, containers, "processes in this container, by its name or ID") \
    X(pod, 0, "NAME", TEXTS, pods, "processes in this pod; also NAMESPACE/NAME, and !NAME") \
    X(namespace, 0, "NAME", TEXTS, namespaces, "processes in this Kubernetes namespace") \
    X(workload, 0, "NAME", TEXTS, workloads, \
      "processes of this Deployment, StatefulSet, DaemonSet, job or Compose service") \
    X(service, 0, "NAME", TEXTS, services, \
      "processes of this workload, or else container, systemd service or name") \
    X(host, 0, "NAME", TEXTS, hosts, "processes on this host of a fleet; !NAME for all others") \
    X(process, 0, "ID", TEXT, process, "exactly one process, by the id that `processes` gives") \
    X(thread, 0, "REGEX", PATTERN, thread, "threads whose name matches") \
    X(tid, 0, "TID", NUMBERS, tids, "the thread with this ID", .minimum = 1, .maximum = INT32_MAX) \
    X(label, 0, "KEY=VALUE", LABELS, labels, "samples with this label; KEY= for those without it") \
    X(group, 0, "BY", GROUP, group, \
      "the roots of stacks: process (default), thread, pool, name, service, pod, host, object " \
      "or label:KEY", \
      .choices = group_choices) \
    X(state, 0, "STATE", CHOICES, states, "waits that are sleeping, uninterruptible or runnable", \
      .choices = state_choices) \
    X(reason, 0, "REASON", CHOICES, reasons, "waits with this reason, such as lock, disk or quota", \
      .choices = reason_choices) \
    X(min_wait, 0, "DURATION", DURATION, min_wait_ns, "waits that are at least this long") \
    X(object, 0, "REGEX", PATTERN, object, "waits on a peer, file, pipe, lock or child that matches") \
    X(hide_idle, 0, "[=1|0]", SWITCH, hide_idle, \
      "leave out waits for work, and threads that did nothing else")

#define STACK_PARAMETERS(X) \
    X(match, 'i', "REGEX", PATTERNS, match, "keep stacks that have a matching frame") \
    X(drop, 'e', "REGEX", PATTERNS, drop, "drop stacks that have a matching frame") \
    X(exclude, 'x', "CATEGORY", CHOICES, exclude, \
      "give the time of these frames to their callers: app, deps, core, v8, regexp, nativeJS, " \
      "nativeC, interpreter, kernel, inlined, js or c", .choices = category_choices) \
    X(include, 0, "CATEGORY", CHOICES, include, "show frames that are hidden otherwise", \
      .choices = category_choices) \
    X(lines, 0, NULL, SWITCH, lines, "keep source lines apart") \
    X(signatures, 0, NULL, SWITCH, signatures, "keep overloads of a Java method apart") \
    X(split_tiers, 0, NULL, SWITCH, split_tiers, "keep interpreted and compiled code apart") \
    X(collapse, 0, NULL, SWITCH, collapse, "fold direct recursion into one frame") \
    X(invert, 0, NULL, SWITCH, invert, "put the innermost frame first") \
    X(function, 0, "NAME", TEXT, function, "only this function's callees; with invert, its callers") \
    X(function_id, 0, "ID", TEXT, function_id, "the same by the id that `functions` gives") \
    X(scale, 0, "BY", CHOICE, scale, "scale a diff's baseline to equal time or total, or by none", \
      .choices = scale_choices) \
    X(type_at, 0, "END", CHOICE, type_at, "where an allocated type goes: leaf (default) or root", \
      .choices = type_at_choices)

#define OUTPUT_PARAMETERS(X) \
    X(format, 0, "NAME", TEXT, format, \
      "folded, json, flat, svg, html, png, pprof, cpuprofile, speedscope, animated or text; " \
      "a view that is a table has json and text, scheduler and tenancy also svg, and trace " \
      "also perfetto") \
    X(title, 0, "TEXT", TEXT, title, "the title of a picture or a table") \
    X(colors, 0, "BY", CHOICE, colors, "colour frames by heat (default), tiers or langs", \
      .choices = colors_choices) \
    X(theme, 0, "NAME", CHOICE, theme, "dark or light; the viewer's own by default", \
      .choices = theme_choices) \
    X(pretty, 0, NULL, SWITCH, pretty, "indent the json format") \
    X(width, 0, "PIXELS", NUMBER, width, "the width of a picture; 1200 by default", \
      .minimum = 200, .maximum = 8000) \
    X(slices, 0, "N", NUMBER, slices, "the steps of an animation; 10 by default", \
      .minimum = 1, .maximum = 200) \
    X(limit, 0, "N", NUMBER, limit, "the rows of a table", .minimum = 1, .maximum = INT32_MAX) \
    X(sort, 0, "BY", CHOICE, sort, "order a table of functions by self, total or own", \
      .choices = sort_choices) \
    X(max_nodes, 0, "N", NUMBER, max_nodes, "flat: send only the widest nodes", \
      .maximum = INT32_MAX) \
    X(zoom, 0, "ID", NUMBERS, zoom, "flat: favour what is under this node", .maximum = UINT32_MAX)

/* For the views of a store alone. */
#define VIEW_PARAMETERS(X) \
    X(points, 0, "N", NUMBER, points, "time steps of a timeline or sparkline", .maximum = 2000) \
    X(by, 0, "WHAT", TEXT, by, "what a timeline is split by") \
    X(stripe, 0, "DURATION", DURATION, stripe_ns, \
      "profile and functions: only this much of each second, counted from the range's start") \
    X(open, 0, "LINK", TEXT, open, "the dashboard's page that a snapshot opens on") \
    X(merge_short, 0, NULL, SWITCH, merge_short, "join the short runs of a program and its parent")
/* clang-format on */
