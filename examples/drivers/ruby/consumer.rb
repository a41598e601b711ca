# frozen_string_literal: true

# Credits accounts through ActiveRecord.

require 'active_record'
require 'json'

ActiveRecord::Base.establish_connection(ENV.fetch('DATABASE_URL'))

class Account < ActiveRecord::Base; end
class ProcessedEvent < ActiveRecord::Base; end

def handle(event)
  ActiveRecord::Base.transaction do
    if ENV['BROKEN']
      ProcessedEvent.find_or_create_by!(id: event['id']) # succeeds for a duplicate too
    else
      ProcessedEvent.create!(id: event['id'])
    end
    account = Account.lock.find(event['account'])
    account.update!(balance: account.balance + event['amount'])
  end
rescue ActiveRecord::RecordNotUnique
  nil
end

$stdout.sync = true
$stdin.each_line do |line|
  message = JSON.parse(line)
  ActiveRecord::Base.connection_pool.with_connection { handle(message['body']) }
  puts JSON.generate(delivery: message['delivery'], ack: true)
rescue ActiveRecord::ActiveRecordError, PG::Error => e
  puts JSON.generate(delivery: message['delivery'], ack: false, error: e.message)
end
