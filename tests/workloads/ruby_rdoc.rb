# Has RDoc turn Markdown into HTML. After a line of input, it prints StackProf's profile of that.
require "io/wait"
require "rdoc"
require "rdoc/markdown"
require "stackprof"

TEXT = "# Title\n\nSome *words* with `code` and a [link](page.html).\n\n* one\n* **two**\n\n> quoted text\n\n" * 20

def convert = RDoc::Markup::ToHtml.new(RDoc::Options.new).convert(RDoc::Markdown.parse(TEXT))

puts "ready"
$stdout.flush
convert until $stdin.wait_readable(0)
profile = StackProf.run(mode: :cpu, interval: 1000) { convert while Process.times.utime < 20 }
profile[:frames].each_value { |frame| puts "#{frame[:name]} #{frame[:samples]}" }
