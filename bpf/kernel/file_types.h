/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The kernel's fields of files, sockets, pipes and children, as in types.h. */
#pragma once

#include "bpf/kernel/types.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head___wait {
    struct list_head___wait *next;
    struct list_head___wait *prev;
};

struct super_block___wait {
    unsigned long s_magic;
    char s_id[32];
};

struct file_lock_context___wait {
    struct list_head___wait flc_flock;
    struct list_head___wait flc_posix;
};

struct file_lock_core___wait {
    struct list_head___wait flc_list;
    int flc_pid;
};

struct file_lock___wait {
    struct list_head___wait fl_list;
    unsigned int fl_pid;
};

struct inode___wait {
    unsigned short i_mode;
    struct super_block___wait *i_sb;
    struct file_lock_context___wait *i_flctx;
};

struct qstr___wait {
    const unsigned char *name;
};

struct dentry___wait {
    struct dentry___wait *d_parent;
    struct qstr___wait d_name;
};

struct vfsmount___wait {
    struct dentry___wait *mnt_root;
};

struct mount___wait {
    struct mount___wait *mnt_parent;
    struct dentry___wait *mnt_mountpoint;
    struct vfsmount___wait mnt;
};

struct path___wait {
    struct vfsmount___wait *mnt;
    struct dentry___wait *dentry;
};

struct file___wait {
    struct path___wait f_path;
    struct inode___wait *f_inode;
    void *private_data;
};

struct fdtable___wait {
    unsigned int max_fds;
    struct file___wait **fd;
};

struct files_struct___wait {
    struct fdtable___wait *fdt;
};

struct task_struct___wait {
    void *mm;
    int tgid;
    struct files_struct___wait *files;
    struct list_head___wait children;
    struct list_head___wait sibling;
};

struct pipe_inode_info___wait {
    unsigned int head;
    unsigned int tail;
    unsigned int writers;
};

struct epoll_filefd___wait {
    struct file___wait *file;
};

struct epitem___wait {
    struct list_head___wait rdllink;
    struct epoll_filefd___wait ffd;
};

struct eventpoll___wait {
    struct list_head___wait rdllist;
};

struct in6_addr___wait {
    __u8 bytes[16];
};

struct sock_common___wait {
    __u32 skc_daddr;
    __u16 skc_dport;
    __u16 skc_num;
    unsigned short skc_family;
    unsigned char skc_state;
    struct in6_addr___wait skc_v6_daddr;
};

struct sk_buff_head___wait {
    __u32 qlen;
};

struct sock___wait {
    struct sock_common___wait __sk_common;
    struct sk_buff_head___wait sk_receive_queue;
    __u16 sk_protocol;
    __u32 sk_ack_backlog;
    __u32 sk_max_ack_backlog;
    __u8 sk_shutdown;
};

struct socket___wait {
    struct sock___wait *sk;
};

struct inet_connection_sock___wait {
    struct {
        __u32 lrcvtime;
    } icsk_ack;
};

struct tcp_sock___wait {
    __u32 lsndtime;
    __u64 first_tx_mstamp; /* microseconds */
};

struct sockaddr_un___wait {
    __u16 sun_family;
};

struct unix_address___wait {
    int len;
    struct sockaddr_un___wait name[];
};

struct unix_sock___wait {
    struct unix_address___wait *addr;
    struct sock___wait *peer;
};

#pragma clang attribute pop
