/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The record of a wait, with what the wait was on. It holds names and addresses, never a payload.
 */
#pragma once

#include "bpf/records/records.h"

enum {
    TARGET_TEXT_BYTES = 256,
    TARGET_DEVICE_BYTES = 32,
    TARGET_HEAD_WORDS = 4,
};

/* System calls, by what their first arguments are. */
enum wait_call {
    CALL_NONE,
    CALL_READ, /* from here to CALL_FILE_LOCK, a descriptor */
    CALL_WRITE,
    CALL_ACCEPT,
    CALL_CONNECT,
    CALL_FILE,
    CALL_FILE_LOCK,
    CALL_POLL,
    CALL_SELECT,
    CALL_EPOLL,
    CALL_FUTEX,
    CALL_CHILD,
};

enum target_type {
    TARGET_NONE,
    TARGET_FILE, /* these three have a path: its names, innermost first, each with its NUL */
    TARGET_DEVICE,
    TARGET_FIFO,
    TARGET_PIPE,
    TARGET_IPV4,
    TARGET_IPV6,
    TARGET_UNIX,  /* the text is its sun_path, and is empty for a socket pair */
    TARGET_CHILD, /* the text is its name */
    TARGET_FUTEX,
    TARGET_MONITOR, /* a futex on which a runtime waits for a lock object of its own */
};

enum target_flags {
    TARGET_ACCEPTED = 1 << 0,       /* a socket that listens, or came from one that does */
    TARGET_UNANSWERED = 1 << 1,     /* TCP sent its last data after it received its last */
    TARGET_AMONG_OTHERS = 1 << 2,   /* a poll also had descriptors that are no client sockets */
    TARGET_NO_DESCRIPTORS = 1 << 3, /* a select of nothing, which is a sleep */
    TARGET_PATH_IS_CUT = 1 << 4,
    TARGET_ANY_CHILD = 1 << 5,
    TARGET_TIMED = 1 << 6,      /* a futex wait with a timeout */
    TARGET_ON_STACK = 1 << 7,   /* the futex is on the thread's own stack */
    TARGET_HOLD_KNOWN = 1 << 8, /* `held_weight_ns` was measured */
    TARGET_IS_OLDER = 1 << 9,   /* the wait began before the thread was watched */
    TARGET_SHARED = 1 << 10,    /* the futex may be used by other processes */
};

struct wait_target {
    __u64 repeated_ns; /* when the first of the timed waits began that this one repeats; or 0 */
    /* For how long the waker had the lock while others waited, scaled as the wait's weight is. */
    __u64 held_weight_ns;
    __u64 futex;
    __u64 lock; /* tells locks apart: the futex, a runtime's lock object, or a file's inode */
    /* The start of a TARGET_MONITOR's object. Else the words around the futex, which is in the
     * second. */
    __u64 head[TARGET_HEAD_WORDS];
    __u64 sent_ns;  /* when TCP last sent data */
    __u32 argument; /* the descriptor, or the value that the futex had */
    __u32 holder;   /* the PID that has a file lock; or 0 */
    __u16 flags;    /* enum target_flags */
    __u16 port;     /* the peer's, or with TARGET_ACCEPTED the socket's own */
    __u8 call;      /* enum wait_call */
    __u8 type;      /* enum target_type */
    __u8 futex_command;
    __u8 padding;
    __u32 text_bytes;
    __u32 padding_2;
    __u8 address[16];
    char device[TARGET_DEVICE_BYTES];
    char text[TARGET_TEXT_BYTES];
};

/* RECORD_WAIT and RECORD_WAITING. Followed by a struct raw_stack. */
struct wait_record {
    struct sample_record sample;
    struct wait_target target;
};
