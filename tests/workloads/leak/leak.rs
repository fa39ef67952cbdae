// As tests/workloads/leak.c does.
use std::io::BufRead;

const BLOCK_BYTES: usize = 60000;

#[inline(never)]
fn render_page() {
    for _ in 0..2 {
        let scratch = vec![1u8; BLOCK_BYTES];
        unsafe { std::arch::asm!("/* {0} */", in(reg) scratch.as_ptr()) };
    }
}

#[inline(never)]
fn remember_session(kept: &mut Vec<Vec<u8>>) {
    kept.push(vec![2u8; BLOCK_BYTES]);
}

fn main() {
    let mut kept = Vec::new();
    println!("ready");
    for line in std::io::stdin().lock().lines() {
        for _ in 0..line.unwrap().trim().parse::<u64>().unwrap() {
            render_page();
            remember_session(&mut kept);
        }
        println!("{}", kept.len() * BLOCK_BYTES);
    }
    std::mem::forget(kept);
}
