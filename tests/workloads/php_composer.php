<?php
// Has Composer solve made-up dependencies. After a line of input, it prints Excimer's profile of that.
require '/usr/share/php/Composer/autoload.php';

use Composer\DependencyResolver\{DefaultPolicy, Request, Solver};
use Composer\Repository\{ArrayRepository, RepositorySet};

function solve(): void
{
    $loader = new Composer\Package\Loader\ArrayLoader();
    $repository = new ArrayRepository();
    for ($i = 0; $i < 60; $i++) {
        for ($minor = 0; $minor < 12; $minor++) {
            $needs = [];
            for ($j = $i + 1; $j < min($i + 5, 60); $j++) { $needs["shop/p$j"] = ">=1.$minor <2.0"; }
            $repository->addPackage($loader->load(['name' => "shop/p$i", 'version' => "1.$minor.0", 'require' => $needs]));
        }
    }
    $set = new RepositorySet();
    $set->addRepository($repository);
    $request = new Request();
    $request->requireName('shop/p0');
    $io = new Composer\IO\NullIO();
    (new Solver(new DefaultPolicy(), $set->createPool($request, $io), $io))->solve($request);
}

echo "ready\n";
stream_set_blocking(STDIN, false);
while (!fgets(STDIN)) { solve(); }
$profiler = new ExcimerProfiler();
$profiler->setPeriod(0.001);
$profiler->setEventType(EXCIMER_CPU);
$profiler->start();
while (getrusage()['ru_utime.tv_sec'] < 12) { solve(); }
$profiler->stop();
echo $profiler->getLog()->formatCollapsed();
