<?php
// Workloads with known stacks. The mode is the first argument, or `mode` in a request's query.
namespace Store;

function spin(int $count): int
{
    $sum = 0;
    for ($i = 0; $i < $count; $i++) { $sum = ($sum * 31 + $i) % 1000003; } // the hot line
    return $sum;
}

class Shop
{
    public function sixty(int $unit): int { return spin(6 * $unit) + 1; }
    public static function thirty(int $unit): int { return spin(3 * $unit) + 1; }
}

function zehn_größe(int $unit): int { return spin($unit) + 1; }

function split(int $rounds): void
{
    $shop = new Shop();
    while ($rounds-- != 0) {
        $unit = mt_rand(5000, 15000);
        $shop->sixty($unit);
        Shop::thirty($unit);
        zehn_größe($unit);
    }
}

function descend(int $depth, int $rounds): void
{
    if ($depth > 1) { descend($depth - 1, $rounds); } else { split($rounds); }
}

function callback(): void { array_map(function ($count) { return spin($count); }, [50000]); }
function numbers(): \Generator { yield spin(50000); }
function generator(): void { foreach (numbers() as $number) {} }
function fibrous(): void { spin(50000); }
function extension(): void { hash('sha256', str_repeat('x', 200000)); }
function regex(): void { preg_match('/^(?:\w+\s?){1,6}[;!]/', str_repeat('a', 24) . ' ?;'); }
function sleeper(): void { usleep(2000); }

function mixed(): void
{
    for (;;) {
        callback();
        generator();
        extension();
        regex();
        sleeper();
        if (class_exists('Fiber')) { (new \Fiber('Store\fibrous'))->start(); }
    }
}

if (PHP_SAPI != 'cli') {
    if ($_GET['mode'] == 'split') { descend(200, (int)$_GET['rounds']); } else { require $_GET['mode']; }
    return;
}
echo "ready\n";
if ($argv[1] == 'jit' && !opcache_get_status()['jit']['on']) { exit(1); }
if ($argv[1] == 'mixed') { mixed(); }
descend(200, $argv[1] == 'brief' ? 1500 : -1);
