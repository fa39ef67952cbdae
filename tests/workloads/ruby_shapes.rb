# Workloads with known stacks. The mode is the first argument.
require "zlib"

def spin(count)
  sum = i = 0
  (sum = (sum * 31 + i) % 1_000_003; i += 1) while i < count # the hot line
  sum
end

module Store
  class Shop
    def sixty(unit) = spin(6 * unit)
    def self.thirty(unit) = spin(3 * unit)
  end

  def self.zehn_größe(unit) = spin(unit)
end

def split(rounds)
  shop = Store::Shop.new
  until (rounds -= 1) == -1
    unit = rand(2000..6000)
    shop.sixty(unit)
    Store::Shop.thirty(unit)
    Store.zehn_größe(unit)
  end
end

def descend(depth, rounds) = depth > 1 ? descend(depth - 1, rounds) : split(rounds)

NOISE = Random.bytes(20_000)
def nested = { a: 1 }.each_key { "x".each_char { spin(20_000) } }
def fibrous = spin(20_000)
def extension = Zlib::Deflate.deflate(NOISE)
def collecting = GC.start
def sleeper = sleep(0.002)
def waiter(queue) = queue.pop
def rival = loop { spin(20_000) }

def mixed
  while true
    20.times do
      nested
      Fiber.new { fibrous }.resume
      extension
      sleeper
    end
    collecting
  end
end

if $PROGRAM_NAME == __FILE__
  puts "ready"
  $stdout.flush
  case ARGV[0]
  when "mixed" then mixed
  when "threads" then [Thread.new { rival }, Thread.new { rival }, Thread.new { waiter(Queue.new) }].each(&:join)
  when "forked" then Process.wait(fork { descend(200, -1) })
  when "brief" then descend(200, 1500)
  else descend(200, -1)
  end
end
