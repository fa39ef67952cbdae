# Hand-written functions without call frame information, which align the stack as vector code does.
# `main` calls each in turn, for ever.
.macro function name
    .type \name, @function
\name:
.endm
.macro spin
    mov $2000000, %ecx
1:  dec %ecx
    jnz 1b
.endm

# As OpenBLAS: the old stack pointer stays in a register.
function in_register
    sub $24, %rsp
    mov %rbx, (%rsp)
    mov %rbp, 8(%rsp)
    mov %rsp, %rbx
    sub $9000, %rsp
    and $-4096, %rsp
    mov $1, %ebp
    spin
    mov %rbx, %rsp
    mov (%rsp), %rbx
    mov 8(%rsp), %rbp
    add $24, %rsp
    ret
    .size in_register, . - in_register

# As x264 and dav1d: it is kept in the new frame.
function on_stack
    push %rbx
    mov %rsp, %rax
    and $-32, %rsp
    sub $96, %rsp
    mov %rax, 64(%rsp)
    xor %eax, %eax
    spin
    mov 64(%rsp), %rsp
    pop %rbx
    ret
    .size on_stack, . - on_stack

# As libjpeg-turbo: rbp points at it, and not at a frame record.
function behind_rbp
    push %rbp
    mov %rsp, %rax
    sub $4, %rsp
    and $-16, %rsp
    mov %rax, (%rsp)
    mov %rsp, %rbp
    lea -64(%rbp), %rsp
    push %r12
    xor %eax, %eax
    spin
    pop %r12
    mov %rbp, %rsp
    pop %rsp
    pop %rbp
    ret
    .size behind_rbp, . - behind_rbp

# Its own rule needs the rbp that they save.
    .globl main
function main
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
1:  call in_register
    call on_stack
    call behind_rbp
    jmp 1b
    .cfi_endproc
    .size main, . - main

    .section .note.GNU-stack, "", @progbits
