// As tests/workloads/leak.c does.
#include <iostream>
#include <vector>

namespace shop {

using Block = std::vector<char>;
const size_t block_bytes = 60000;
std::vector<Block *> kept;

__attribute__((noinline)) void render_page()
{
    for (int i = 0; i < 2; i++) {
        Block scratch(block_bytes, 1);
        asm volatile("" : : "r"(scratch.data()) : "memory");
    }
}

__attribute__((noinline)) void remember_session()
{
    kept.push_back(new Block(block_bytes, 2));
}

}

int main()
{
    std::cout << "ready" << std::endl;
    for (long rounds; std::cin >> rounds;) {
        for (; rounds > 0; rounds--) {
            shop::render_page();
            shop::remember_session();
        }
        std::cout << shop::kept.size() * shop::block_bytes << std::endl;
    }
}
