// `fibers KIND` spins for ever on a stack that was made in one of the usual ways.
#include <boost/context/fiber.hpp>
#include <cstdlib>
#include <cstring>
#include <ucontext.h>

#define KEPT_APART extern "C" __attribute__((noipa))

alignas(16) static char stack[1 << 16];

KEPT_APART void leaf()
{
    for (;;)
        __asm__ volatile("");
}

KEPT_APART void fiber_main()
{
    leaf();
}

KEPT_APART void fiber_exit()
{
    abort();
}

// Runs fiber_main() on the other stack, as if `caller` had called it.
KEPT_APART void start_by_hand(void (*caller)())
{
    __asm__ volatile("mov %0, %%rsp; push %1; jmp fiber_main"
                     :
                     : "r"(stack + sizeof(stack)), "r"(caller));
}

// Its rule says that it pushes nothing, so a walk finds the 0 where the return address should be.
extern "C" void misdescribed();
__asm__(".type misdescribed, @function; misdescribed: .cfi_startproc; push $0; call fiber_main;"
        ".cfi_endproc; .size misdescribed, . - misdescribed");

int main(int argc, char **argv)
{
    namespace context = boost::context;
    ucontext_t fiber;

    if (strcmp(argv[1], "makecontext") == 0) {
        getcontext(&fiber);
        fiber.uc_stack = {stack, 0, sizeof(stack)};
        makecontext(&fiber, fiber_main, 0);
        setcontext(&fiber);
    } else if (strcmp(argv[1], "boost") == 0) {
        context::fiber([](context::fiber &&back) {
            fiber_main();
            return std::move(back);
        }).resume();
    } else if (strcmp(argv[1], "misdescribed") == 0) {
        misdescribed();
    } else {
        start_by_hand(strcmp(argv[1], "null") == 0 ? nullptr : fiber_exit);
    }
}
