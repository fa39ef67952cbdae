//! Fills and sorts collections in two threads for ever.
use std::collections::BTreeMap;

#[inline(never)]
fn churn(round: usize) -> usize {
    let words: BTreeMap<String, usize> = (0..5000).map(|i| ((i * round).to_string(), i)).collect();
    let mut keys: Vec<&String> = words.keys().collect();
    keys.sort_by_key(|key| key.len());
    keys[round % keys.len()].len()
}

fn run() {
    let mut round = 1;
    loop {
        round = round % 1000 + churn(round);
    }
}

fn main() {
    std::thread::spawn(run);
    run();
}
