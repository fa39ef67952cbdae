/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Describes the file, pipe or socket behind a descriptor. Kernel objects are passed as numbers, so
 * that the verifier checks each function once. A stale one gives wrong values and no fault. */
#pragma once

#include "bpf/kernel/file_types.h"
#include "bpf/records/wait_record.h"

#include <bpf/bpf_endian.h>

enum {
    FILE_TYPE_MASK = 0170000,
    FILE_TYPE_FIFO = 0010000,
    FILE_TYPE_CHARACTER = 0020000,
    FILE_TYPE_SOCKET = 0140000,
    MAGIC_PIPES = 0x50495045,
    MAGIC_ANONYMOUS = 0x09041934, /* eventfd, timerfd and the like */
    FAMILY_UNIX = 1,
    FAMILY_IPV4 = 2,
    FAMILY_IPV6 = 10,
    PROTOCOL_TCP = 6,
    TCP_STATE_LISTEN = 10,
    SHUTDOWN_RECEIVE = 1,
    UNIX_PATH_BYTES = 108,
    PATH_NAME_BYTES = 128,
    PATH_STEPS = 32,
    POLL_BYTES = 256,
};

/* A record, and the room that filling it takes. */
struct wait_scratch {
    struct wait_record record;
    char spill[PATH_NAME_BYTES];  /* for a name that runs past the end of the text */
    __u64 polled[POLL_BYTES / 8]; /* a poll's first descriptors, or a select's read set */
    __u64 table;                  /* the task's struct files_struct */
    __u64 cursor[2];              /* of the loop that is running */
    __u32 polled_count;
};

struct scratch_loop {
    struct wait_scratch *scratch;
};

static __always_inline __u64 kernel_word(__u64 address)
{
    __u64 word;

    bpf_probe_read_kernel(&word, sizeof(word), (const void *)address);
    return word;
}

static __always_inline __u64 file_of_descriptor(__u64 table, __u32 descriptor)
{
    const struct fdtable___wait *open = BPF_CORE_READ((struct files_struct___wait *)table, fdt);

    if (descriptor >= BPF_CORE_READ(open, max_fds))
        return 0;
    return kernel_word((__u64)BPF_CORE_READ(open, fd) + 8ULL * descriptor);
}

static __always_inline __u32 file_type(__u64 file)
{
    return BPF_CORE_READ((struct file___wait *)file, f_inode, i_mode) & FILE_TYPE_MASK;
}

static __always_inline const struct sock___wait *file_socket(__u64 file)
{
    const struct socket___wait *socket = BPF_CORE_READ((struct file___wait *)file, private_data);

    return BPF_CORE_READ(socket, sk);
}

/* An accepted TCP socket inherits its listener's backlog, and a Unix one its listener's address. */
static __always_inline bool socket_is_accepted(const struct sock___wait *socket)
{
    if (BPF_CORE_READ(socket, __sk_common.skc_family) == FAMILY_UNIX)
        return bpf_core_type_exists(struct unix_sock___wait) &&
               BPF_CORE_READ((struct unix_sock___wait *)socket, addr);
    return BPF_CORE_READ(socket, sk_max_ack_backlog) ||
           BPF_CORE_READ(socket, __sk_common.skc_state) == TCP_STATE_LISTEN ||
           !BPF_CORE_READ(socket, __sk_common.skc_dport);
}

enum file_traits {
    FILE_IS_READABLE = 1 << 0,
    FILE_IS_CLIENT = 1 << 1, /* a socket that this side has connected */
};

/* Only sockets and pipes are ever found readable. */
__noinline int file_traits_of(__u64 file)
{
    __u32 type = file_type(file);

    if (type == FILE_TYPE_FIFO) {
        const struct pipe_inode_info___wait *pipe =
            BPF_CORE_READ((struct file___wait *)file, private_data);

        return BPF_CORE_READ(pipe, head) != BPF_CORE_READ(pipe, tail) ||
               !BPF_CORE_READ(pipe, writers);
    }
    if (type != FILE_TYPE_SOCKET)
        return 0;

    const struct sock___wait *socket = file_socket(file);
    __u32 pending = BPF_CORE_READ(socket, sk_receive_queue.qlen) |
                    BPF_CORE_READ(socket, sk_ack_backlog) |
                    (BPF_CORE_READ(socket, sk_shutdown) & SHUTDOWN_RECEIVE);

    return (pending ? FILE_IS_READABLE : 0) | (socket_is_accepted(socket) ? 0 : FILE_IS_CLIENT);
}

static __always_inline void describe_unix_socket(struct wait_target *target,
                                                 const struct unix_sock___wait *socket)
{
    const struct unix_address___wait *address = BPF_CORE_READ(socket, addr);
    const struct unix_sock___wait *peer = (const void *)BPF_CORE_READ(socket, peer);

    if (!address)
        address = BPF_CORE_READ(peer, addr);
    target->type = TARGET_UNIX;
    if (!address)
        return;
    /* The name is a struct sockaddr_un, whose path follows its family. */
    target->text_bytes = BPF_CORE_READ(address, len) - sizeof(__u16);
    bpf_probe_read_kernel(target->text, UNIX_PATH_BYTES,
                          (const char *)address +
                              bpf_core_field_offset(struct unix_address___wait, name) +
                              sizeof(__u16));
}

static __always_inline void describe_tcp(struct wait_target *target, const void *socket)
{
    const struct tcp_sock___wait *tcp = socket;
    const struct inet_connection_sock___wait *connection = socket;

    target->sent_ns = BPF_CORE_READ(tcp, first_tx_mstamp) * 1000;
    if ((__s32)(BPF_CORE_READ(tcp, lsndtime) - BPF_CORE_READ(connection, icsk_ack.lrcvtime)) > 0)
        target->flags |= TARGET_UNANSWERED;
}

static __always_inline void describe_socket(struct wait_target *target,
                                            const struct sock___wait *socket)
{
    __u16 family = BPF_CORE_READ(socket, __sk_common.skc_family);
    bool is_accepted = socket_is_accepted(socket);

    target->flags |= is_accepted ? TARGET_ACCEPTED : 0;
    if (family == FAMILY_UNIX && bpf_core_type_exists(struct unix_sock___wait))
        describe_unix_socket(target, (const void *)socket);
    if (family != FAMILY_IPV4 && family != FAMILY_IPV6)
        return;
    target->type = family == FAMILY_IPV4 ? TARGET_IPV4 : TARGET_IPV6;
    target->port = is_accepted ? BPF_CORE_READ(socket, __sk_common.skc_num)
                               : bpf_ntohs(BPF_CORE_READ(socket, __sk_common.skc_dport));
    if (family == FAMILY_IPV4)
        bpf_core_read(target->address, 4, &socket->__sk_common.skc_daddr);
    else if (bpf_core_field_exists(socket->__sk_common.skc_v6_daddr))
        bpf_core_read(target->address, 16, &socket->__sk_common.skc_v6_daddr);
    if (BPF_CORE_READ(socket, sk_protocol) == PROTOCOL_TCP)
        describe_tcp(target, socket);
}

/* Adds one name of the path, or crosses one mount. */
static long path_step(__u32 index __attribute__((unused)), struct scratch_loop *loop)
{
    struct wait_scratch *scratch = loop->scratch;
    struct wait_target *target = &scratch->record.target;
    const struct dentry___wait *entry = (const void *)scratch->cursor[0];
    const struct mount___wait *mount = (const void *)scratch->cursor[1];
    const struct dentry___wait *parent = BPF_CORE_READ(entry, d_parent);
    __u64 used = target->text_bytes;

    if (entry == BPF_CORE_READ(mount, mnt.mnt_root) || entry == parent) {
        scratch->cursor[0] = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
        scratch->cursor[1] = (__u64)BPF_CORE_READ(mount, mnt_parent);
        if (scratch->cursor[1] != (__u64)mount)
            return 0;
        target->flags &= ~TARGET_PATH_IS_CUT;
        return 1;
    }
    barrier_var(used);
    if (used >= TARGET_TEXT_BYTES)
        return 1;

    long bytes = bpf_probe_read_kernel_str(target->text + used, PATH_NAME_BYTES,
                                           BPF_CORE_READ(entry, d_name.name));

    if (bytes <= 0 || used + bytes > TARGET_TEXT_BYTES)
        return 1;
    target->text_bytes = used + bytes;
    scratch->cursor[0] = (__u64)parent;
    return 0;
}

/* Sets the type of the scratch's target, and its path or address. */
__noinline int file_describe(struct wait_scratch *scratch, __u64 address)
{
    const struct file___wait *file = (const void *)address;

    if (!scratch || !file)
        return 0;

    struct wait_target *target = &scratch->record.target;
    const struct super_block___wait *volume = BPF_CORE_READ(file, f_inode, i_sb);
    __u64 magic = BPF_CORE_READ(volume, s_magic);
    __u32 type = file_type(address);

    if (type == FILE_TYPE_SOCKET)
        describe_socket(target, file_socket(address));
    if (magic == MAGIC_PIPES)
        target->type = TARGET_PIPE;
    if (!type || type == FILE_TYPE_SOCKET || magic == MAGIC_PIPES || magic == MAGIC_ANONYMOUS)
        return 0;
    target->type = type == FILE_TYPE_FIFO        ? TARGET_FIFO
                   : type == FILE_TYPE_CHARACTER ? TARGET_DEVICE
                                                 : TARGET_FILE;
    target->flags |= TARGET_PATH_IS_CUT;
    bpf_core_read(target->device, TARGET_DEVICE_BYTES, &volume->s_id);
    scratch->cursor[0] = (__u64)BPF_CORE_READ(file, f_path.dentry);
    scratch->cursor[1] =
        (__u64)BPF_CORE_READ(file, f_path.mnt) - bpf_core_field_offset(struct mount___wait, mnt);
    bpf_loop(PATH_STEPS, path_step, &(struct scratch_loop){scratch}, 0);
    return 0;
}

/* The process, in the kernel's own numbering, that has a lock on a file; or 0. Of several locks on
 * ranges, it is not known which is in the way. */
static __always_inline __u32 file_lock_holder(__u64 file, bool is_flock)
{
    const struct file_lock_context___wait *locks =
        BPF_CORE_READ((struct file___wait *)file, f_inode, i_flctx);
    __u64 list = is_flock ? (__u64)&locks->flc_flock : (__u64)&locks->flc_posix;
    __u64 first = kernel_word(list);

    if (!locks || first == list || (!is_flock && kernel_word(first) != list))
        return 0;
    /* Linux 6.9 moved these fields. */
    if (bpf_core_type_exists(struct file_lock_core___wait)) {
        first -= bpf_core_field_offset(struct file_lock_core___wait, flc_list);
        return BPF_CORE_READ((struct file_lock_core___wait *)first, flc_pid);
    }
    first -= bpf_core_field_offset(struct file_lock___wait, fl_list);
    return BPF_CORE_READ((struct file_lock___wait *)first, fl_pid);
}

/* The first file that an epoll instance has ready, or 0. */
static __always_inline __u64 epoll_ready_file(__u64 file)
{
    const struct eventpoll___wait *epoll = BPF_CORE_READ((struct file___wait *)file, private_data);
    __u64 list = (__u64)&epoll->rdllist;
    __u64 first = kernel_word(list);

    if (first == list)
        return 0;
    first -= bpf_core_field_offset(struct epitem___wait, rdllink);
    return (__u64)BPF_CORE_READ((struct epitem___wait *)first, ffd.file);
}
